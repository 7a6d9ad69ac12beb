"""Cited sentences that their passages do not support."""

from types import SimpleNamespace

import pytest

from context.answers.support import unsupported_sentences
from tests.web.visitor import Visitor

PASSAGES = {
    1: "Staff get twenty-five days of paid time off, and 3 to 5 sick days. Maya Chen approves it by 8 May 2027.",
    2: "Each employee has $4,000 a year for courses. Offices open at 9am. See POL-017.",
    3: "员工每年享有十五天年假，培训费上限为2万元，详见《休假制度》。",
}
CITATIONS = [
    SimpleNamespace(
        n=n,
        text=text,
        document=SimpleNamespace(title="Acme handbook"),
        passage=SimpleNamespace(heading="", location=""),
    )
    for n, text in PASSAGES.items()
]


@pytest.mark.parametrize(
    ("answer", "missing"),
    [
        ("You get 25 days of PTO at Acme [1]. Ask Maya by May 8 [1].", []),
        ("Ann, there are 3-5 sick days, and $4k for 1 year [1][2].", []),
        ("1. **Opening Hours:** From 9:00 AM [2].\n2. Nobody gets 99 days.", []),
        ("Employees get 15 days under the Leave Policy, and 20,000 yuan [3].", []),
        ("根据《休假制度》，年假为15天[3]。", []),
        ("Leave is 25 days.\n\nSources:\n[2] Budgets", []),
        ("You get 30 days [1].", [["30"]]),
        ("You get thirty days. [1] It costs $4,000.[2] So 25 are left. [2]", [["30"], ["25"]]),
        ("It costs $40,000 under POL-018 [2].", [["40000", "pol-018"]]),
        ("Ask Maya Lopez in HR by 9 May [1].", [["05-09", "Lopez", "HR"]]),
        ("Priyanka approves it [1].", [["Priyanka"]]),
        ("| Leave | 26 days [1] |", [["26"]]),
        ("年假为二十天[3]。详见《考勤办法》[3]。", [["20"], ["考勤办法"]]),
    ],
)
def test_numbers_and_names_are_looked_for_in_the_cited_passages(answer, missing):
    found = unsupported_sentences(answer, CITATIONS, "Ann Lee")

    assert [sentence.missing for sentence in found] == missing
    assert all(answer[sentence.start : sentence.end] == sentence.text for sentence in found)


def test_the_mark_is_in_the_answer_on_the_thread_and_on_the_page(world, llm, ann, handbook):
    world.document(handbook, "Leave", "Annual leave is 25 days.")
    llm.says("Annual leave is 25 days [1]. From 2030 it is <b>30</b> [1]. Enjoy it.")
    thread = ann.post("/threads")["id"]

    answer = ann.post("/answer", query="How long is annual leave?", thread=thread)

    [marked] = answer["unsupported"]
    assert (marked["text"], marked["missing"]) == ("From 2030 it is <b>30</b> [1].", ["2030", "30"])
    stored = ann.get(f"/threads/{thread}/messages")["results"][-1]
    assert stored["unsupported"] == [[marked["start"], marked["end"]]]
    page = Visitor(ann).client.get(f"/threads/{thread}").text
    assert '1</a> <mark class="unsupported">not in the source</mark>. Enjoy it.' in page
    assert page.count('class="unsupported"') == 1 and "<b>30" not in page
