import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.tokens import count_tokens
from knowledge.ingest.parsing import Place
from knowledge.ingest.passages import MAX_PASSAGE_TOKENS, PASSAGE_TOKENS, split_passages


def texts(text, places=()):
    return ["\n".join(text[a:b] for a, b in cut.ranges) for cut in split_passages(text, places)]


def outline(text, places=()):
    return [
        ([text[a:b] for a, b in cut.heading_ranges], cut.place and cut.place.label, body)
        for cut, body in zip(split_passages(text, places), texts(text, places), strict=True)
    ]


def prose(sentences):
    words = ["leave", "travel", "budget", "manager", "approves", "within", "thirty", "days", "office"]
    chance = random.Random(1)
    return " ".join(f"Rule {n} says {' '.join(chance.choices(words, k=12))}." for n in range(sentences))


def test_passages_carry_their_heading_path():
    text = (
        "Intro\n# Leave\n## Annual ##\nFifteen.\n```\n# comment\n\n```\n## Empty\n\nTravel\n======\nBy train."
    )

    assert outline(text) == [
        ([], None, "Intro"),
        (["Leave", "Annual"], None, "Fifteen.\n```\n# comment\n\n```"),
        (["Leave"], None, "Empty"),
        (["Travel"], None, "By train."),
    ]


@pytest.mark.parametrize(("kind", "headings"), [("page", ["Plan"]), ("slide", [])])
def test_headings_continue_over_pages_but_not_slides(kind, headings):
    places = [Place(0, kind, "1"), Place(13, kind, "2")]

    assert outline("# Plan\nOne.\n\nTwo.", places) == [(["Plan"], "1", "One."), (headings, "2", "Two.")]


def test_section_slightly_over_stays_whole():
    text = prose(24)

    assert count_tokens(text) > PASSAGE_TOKENS
    assert texts(text) == [text]


@pytest.mark.parametrize("sentences", [29, 48, 71, 400])
def test_long_section_is_cut_evenly_at_sentences(sentences):
    passages = texts(prose(sentences))

    assert all(passage.startswith("Rule") and passage.endswith(".") for passage in passages)
    assert all(PASSAGE_TOKENS / 2 <= count_tokens(passage) <= MAX_PASSAGE_TOKENS for passage in passages)


def test_edit_to_a_long_section_leaves_most_passages_as_they_were():
    text = prose(3000)
    before, after = texts(text), texts(f"{prose(9)} {text}")

    assert len(set(after) - set(before)) < len(before) / 10


@pytest.mark.parametrize(
    "top",
    [
        "| City | Hotel | Meals |\n|---|---|---|",
        "Rates for 2027\n| City | Hotel | Meals |\n|---|---|---|",
        "| Rates for 2027 | | |\n|---|---|---|\n| City | Hotel | Meals |",
    ],
)
def test_every_piece_of_a_table_has_the_header_once(top):
    rows = [f"| Town {n} | {n} | 40 |" for n in range(300)]

    passages = texts("\n".join([top, *rows]))

    assert len(passages) > 5
    assert all(passage.count("| City | Hotel | Meals |") == 1 for passage in passages)
    assert [line for passage in passages for line in passage.split("\n") if "Town" in line] == rows


@pytest.mark.parametrize("run", ["x", "龘", "🧑‍🚀", "|", ". "])
def test_giant_run_is_cut(run):
    text = run * 20_000
    passages = texts(text)

    assert "".join(passages).replace(" ", "") == text.replace(" ", "")
    assert max(map(count_tokens, passages)) <= MAX_PASSAGE_TOKENS


PIECES = [
    "# ",
    "## ",
    "\n",
    "\r\n",
    "\n\n",
    "```",
    "|a|b|\n",
    "|-|-|\n",
    "===",
    "word ",
    "年假。",
    prose(12),
    " ",
]


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.lists(st.floats(0, 1), max_size=3))
def test_no_word_is_lost(text, shares):
    places = [Place(int(share * len(text)), "page", "1") for share in sorted(shares)]

    cuts = split_passages(text, places)

    covered = {i for cut in cuts for a, b in cut.ranges + cut.heading_ranges for i in range(a, b)}
    assert all(i in covered for i, character in enumerate(text) if character.isalnum())
    assert all(passage.strip() for passage in texts(text, places))
