import re

import pytest

from knowgate.web.highlighting import excerpt, highlighted, terms_to_highlight
from knowgate.web.markup import answer_as_html, as_html


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<img src="https://example.com/a.png" onerror="alert(1)">',
        "![chart](https://example.com/a.png)",
        "[click](javascript:alert(1))",
        "[click](//example.com)",
        "[click](/sign-out)",
        "[1]: https://example.com",
        "| a |\n| :-: |\n| <b style='x'>b</b> |",
    ],
)
def test_text_runs_nothing_and_loads_nothing(text):
    tags = " ".join(re.findall(r"<[^>]+>", as_html(text + "\n\n[1]")))

    assert not re.search("script|img|src|href|style|onerror", tags)


def test_a_wrapped_line_goes_on_and_a_short_one_ends():
    assert as_html(f"{'word ' * 15}\nend.\nAnn").endswith("word end.<br>Ann</p>\n")


def test_citations_are_numbered_as_they_are_met():
    urls = {n: f"/documents/x#passage-{n}" for n in (2, 7, 9)}

    html, met = answer_as_html("`[9]` A [7]. B [2][7].", urls)

    assert met == [7, 2]
    assert re.findall(r'passage-(\d)"[^>]*>(\d)', html) == [("7", "1"), ("2", "2"), ("7", "1")]


def test_only_known_citations_outside_code_become_links():
    html, _ = answer_as_html("Yes [1][2], not `a[1]`.", {1: "/documents/x#passage-3"})

    assert html.count('href="/documents/x#passage-3"') == 1
    assert "[2]" in html
    assert "<code>a[1]</code>" in html


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("travelling policies", "The Travel Policy & more", ["Travel Policy"]),
        ("年假天数", "每年的年假共十天", ["年假"]),
        ("税", "个税申报", ["税"]),
        ("POL-017", "See POL-017.", ["POL-017"]),
        ("amp lt", "a & b < c", []),
    ],
)
def test_highlights_follow_the_analyzer(query, text, marked):
    assert re.findall("<mark>(.*?)</mark>", highlighted(text, terms_to_highlight(query))) == marked


def test_an_excerpt_starts_at_the_match_and_keeps_a_tables_head():
    terms = terms_to_highlight("Lisbon hotel")
    rows = "".join(f"| City {n} | {n} euros a night |\n" for n in range(40))

    prose = excerpt("Nothing of note here. " * 40 + "A Lisbon hotel costs more. That is all.", terms)
    table = excerpt(f"Limits:\n\n| City | Limit |\n| --- | --- |\n{rows}| Lisbon | 140 |", terms)

    assert prose == "… A Lisbon hotel costs more. That is all."
    assert table == "| City | Limit |\n| --- | --- |\n| Lisbon | 140 |"
