import pytest

from tests.ingest import files
from tests.ingest.test_imports import counts, send

TYPED = (
    "Dial *72* then 2*3*4.\n# of days: 5\n| a | b |\n|---|---|\n__init__ <b>x</b> <!-- c --> {{ name }} **"
)


def entries(world):
    return {each["title"]: each["metadata"] for each in world.admin.get("/documents")["results"]}


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("No.,Reply,Topic,FAQ", {}),
        ("序号,标准答案,问题分类,常见问题", {}),
        ("#,答案 / Answer,Category,问题 / Question", {}),
        ("ID,HR answer,Department,Employee question", {}),
        ("Issue,Answer,Category,Question", {}),
        ("Question,Antwort,Category,Frage", {"question_column": "frage", "answer_column": "Antwort"}),
    ],
)
def test_columns_are_found_by_many_names_in_any_order(world, library, header, options):
    result = send(
        world.admin, "faqs", f"{header}\n1,Ten days.,Leave,How long?", collection=library, **options
    )

    assert entries(world) == {"How long?": {"category": "Leave"}}
    assert result["ignored_columns"] == [header.split(",")[0]]


def test_every_sheet_is_read_and_one_question_may_be_in_several(world, library):
    def book(answer):
        leave = [["Question", "Answer"], ["How do I apply?", "In the portal."]]
        travel = [
            ["Category", "A", "Q"],
            ["Trains"],
            [None, "Second.", "Which class?"],
            ["Travel", answer, "How do I apply?"],
        ]
        return files.saved(files.workbook(Leave=leave, Trips=travel, Notes=[["Ask HR"]]))

    def imported(answer, **options):
        return send(world.admin, "faqs", book(answer), "a.xlsx", collection=library, **options)

    first = imported("By mail.")

    assert (counts(first), first["ignored_sheets"]) == ((3, 0, 0), ["Notes"])
    found = [each["metadata"]["category"] for each in world.admin.get("/documents")["results"]]
    assert found == ["Leave", "Trains", "Travel"]
    assert counts(imported("By phone.")) == (0, 1, 2)
    assert imported(None, expect=400)["errors"] == [
        {"sheet": "Trips", "row": 4, "detail": "It has no answer."}
    ]


def merged():
    book = files.workbook(
        FAQ=[["Question", "Answer"], ["Bikes?", "In the yard."], ["Velo shed?"], ["自行车放哪？"]]
    )
    book["FAQ"].merge_cells("B2:B4")
    return files.saved(book)


@pytest.mark.parametrize(
    "table",
    [
        "Question,Similar questions,Answer\nBikes?,Velo shed?；自行车放哪？,In the yard.",
        "标准问,相似问1,相似问2,相似问3,答案\nBikes?,Velo shed?,自行车放哪？,,In the yard.",
        'Question,Answer\n"Bikes?\nVelo shed?\n自行车放哪？",In the yard.',
        "external_id,q,a\n7,Bikes?,In the yard.\n7,Velo shed?,In the yard.\n7,自行车放哪？,In the yard.",
        merged,
    ],
    ids=["one column", "several columns", "lines", "same id", "merged cells"],
)
def test_several_wordings_make_one_entry_that_each_of_them_finds(world, library, reader, table):
    content, name = (table(), "a.xlsx") if callable(table) else (table, "a.csv")

    send(world.admin, "faqs", content, name, collection=library)
    world.settle()

    assert entries(world) == {"Bikes?": {"wordings": ["Velo shed?", "自行车放哪？"]}}
    for wording in ("velo shed", "自行车"):
        assert [found["text"] for found in reader.search(wording, legs=["bm25"])] == [
            "Bikes?\n\nIn the yard."
        ]
    assert counts(send(world.admin, "faqs", content, name, collection=library)) == (0, 0, 1)


def test_a_wording_that_leaves_the_sheet_stops_finding_its_entry(world, library, reader):
    for wordings, found in (("Velo shed?", ["Bikes?"]), ("", [])):
        send(world.admin, "faqs", f"q,variants,a\nBikes?,{wordings},In the yard.", collection=library)
        world.settle()
        assert reader.titles("velo", legs=["bm25"]) == found


def test_an_answer_is_served_and_quoted_as_typed(world, library, reader):
    send(world.admin, "faqs", f'q,a\nHow to forward calls?,"{TYPED}"', collection=library)
    world.settle()

    [found] = reader.search("forward calls")
    assert found["text"] == f"How to forward calls?\n\n{TYPED}"
    assert TYPED in reader.get(f"/documents/{found['document']['id']}/text")["text"]
    assert TYPED in reader.post("/answer", query="How to forward calls?")["answer"]
