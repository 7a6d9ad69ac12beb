import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.windows import cut_windows
from knowledge.index.analyzer import _terms_of, analyze


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("ＰＯＬ－０１７", "pol-017"),
        ("POL_017", "POL-017"),
        ("Cafés", "cafe"),
        ("the manager's approvals", "manager approval"),
    ],
)
def test_spellings_of_one_thing_give_the_same_terms(typed, written):
    assert analyze(typed) == analyze(written) != []


def test_an_identifier_is_kept_whole_and_split():
    assert analyze("See POL-017") == ["see", "pol", "017", "pol017"]


def test_chinese_gives_characters_and_pairs_beside_latin_words():
    assert analyze("申请VPN权限") == ["申", "请", "申请", "vpn", "权", "限", "权限"]


@given(st.text("ab .。\n", max_size=300), st.integers(1, 40))
def test_windows_fit_and_lose_nothing(text, size):
    windows = cut_windows(text, [at for at, character in enumerate(text) if not character.isspace()], size)

    tokens = ["".join(window.split()) for window in windows]
    assert "".join(tokens) == "".join(text.split())
    assert max(map(len, tokens)) <= size


def test_the_real_model_reads_the_end_of_a_long_passage(real_embedder, world):
    collection = world.collection("Notes")
    filler = "The quarterly report lists revenue by region and product. " * 20
    world.document(collection, "A", f"{filler}Dogs and puppies are welcome in the office.")
    world.document(collection, "B", f"{filler}Invoices are due in thirty days.")

    assert world.admin.titles("可以带狗来办公室吗", legs=["dense"]) == ["A", "B"]
    assert world.admin.titles("发票付款期限是几天", legs=["dense"]) == ["B", "A"]


@given(st.text("aAv1 0,.-'s’\n+#é⁵ｶ\u2009_/", max_size=40))
def test_text_has_the_same_terms_whole_as_piece_by_piece(text):
    assert analyze(text) == _terms_of(text)
