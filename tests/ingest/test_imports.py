import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from openpyxl.styles import Font

from tests.ingest import files

STAFF = 'username,email,name,roles\nana,ana@example.com,Ana Díaz,hr\nbo,bo@example.com,李波,"hr, it"\n'
PEOPLE = {"ana": ("ana@example.com", "Ana Díaz", ["hr"]), "bo": ("bo@example.com", "李波", ["hr", "it"])}
AS_ROWS = [
    ["Staff list"],
    [],
    [None, "Roles", "E-Mail *", "Full Name", "User"],
    [None, "HR", "ana@example.com", "Ana Díaz", "ana"],
    [],
    [None, "hr\nit", "bo@example.com", "李波", "bo"],
]


def send(api, what, content, name="table.csv", expect=None, **fields):
    file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
    return api.call("post", f"/imports/{what}", {"file": file, **fields}, expect, content_type=None)


def counts(result):
    return result["created"], result["updated"], result["unchanged"]


def people(world):
    return {
        user["username"]: (user["email"], user["display_name"], sorted(set(user["roles"]) - {"everyone"}))
        for user in world.admin.get("/users")["results"]
        if user["username"] != "root"
    }


@pytest.fixture
def roles(world):
    for name in ("hr", "it"):
        world.role(name)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.csv", lambda: STAFF),
        ("a.csv", lambda: f"```csv\n{STAFF}```\n"),
        (
            "a.csv",
            lambda: "Staff;;;\r\n;;;\r\n" + STAFF.replace(",", ";").replace("username", " USERNAME ") + ";;;",
        ),
        ("a.txt", lambda: STAFF.replace(",", "\t").replace("hr\t", "hr,").encode("utf-16")),
        ("a.csv", lambda: STAFF.replace('"hr, it"', "hr\nBO,,,it")),
        ("a.xlsx", lambda: files.saved(files.workbook(Notes=[["Ask HR."]], Staff=AS_ROWS))),
    ],
)
def test_users_are_the_same_however_the_table_was_saved(world, roles, name, make):
    assert counts(send(world.admin, "users", make(), name)) == (2, 0, 0)
    assert people(world) == PEOPLE
    assert counts(send(world.admin, "users", STAFF)) == (0, 0, 2)


def test_bad_rows_are_all_named_and_nothing_is_imported(world, roles):
    bad = "\ncy,cy@example.com,Cy,sales\ndi,not-an-address,Di,\ned,ana@example.com,Ed,\n"
    bad += "flo,,Flo,hr,it\nTotal: 6"

    problem = send(world.admin, "users", STAFF + bad, expect=400)

    causes = {5: "'sales'", 6: "not an email", 7: "Another user", 8: "no column heading", 9: "a note"}
    assert [error["row"] for error in problem["errors"]] == list(causes)
    for error in problem["errors"]:
        assert causes[error["row"]] in error["detail"]
    assert people(world) == {}


@pytest.mark.parametrize(
    ("name", "make", "code"),
    [
        ("a.csv", lambda: "who,what\nana,hr", "missing_column"),
        ("a.csv", lambda: "username,login\nana,ana2", "ambiguous_column"),
        ("a.csv", lambda: "username,roles\n", "no_rows"),
        ("a.xlsx", lambda: files.saved(files.workbook(A=AS_ROWS, B=AS_ROWS)), "ambiguous_sheet"),
        ("a.xlsx", lambda: "not a workbook", "unreadable"),
        ("a.pdf", lambda: files.pdf("username"), "unsupported_format"),
    ],
)
def test_table_that_cannot_be_understood_names_the_cause(world, name, make, code):
    assert send(world.admin, "users", make(), name, expect=400)["code"] == code


def test_import_takes_away_only_the_roles_that_it_gave(world, roles):
    world.user("ana", "it")
    send(world.admin, "users", STAFF)

    assert counts(send(world.admin, "users", "username,name,roles\nana,,\nbo,,it")) == (0, 2, 0)
    assert people(world) == {name: (*details, ["it"]) for name, (*details, _) in PEOPLE.items()}


def test_dry_run_changes_nothing_and_readers_import_nothing(world, roles, library, reader):
    assert counts(send(world.admin, "users", STAFF, dry_run=True)) == (2, 0, 0)
    assert counts(send(world.admin, "faqs", "q,a\nWhy?,So.", collection=library, dry_run=True)) == (1, 0, 0)
    send(reader, "users", STAFF, expect=403)
    send(reader, "faqs", "q,a\nWhy?,So.", collection=library, expect=403)

    assert (list(people(world)), world.admin.get("/documents")["results"]) == (["rita"], [])


def test_import_cannot_deactivate_the_last_admin(world):
    send(world.admin, "users", "username,active\nroot,no", expect=409)

    assert world.admin.get(f"/users/{world.admin.id}")["is_active"]


def test_faqs_become_documents_and_a_new_answer_a_new_version(world, library, reader):
    table = '问题;答案;密级;Notes\n年假几天？;十天;;\nWho sets pay?;"The board.\nAlways.";机密;x\n'
    result = send(world.admin, "faqs", table.encode("gb18030"), collection=library)
    assert (counts(result), result["ignored_columns"]) == ((2, 0, 0), ["Notes"])

    again = table.replace("十天", "十五天").replace("机密", "公开")
    assert counts(send(world.admin, "faqs", again, collection=library)) == (0, 1, 1)
    world.settle()

    [found] = reader.search("年假 pay", filters={"types": ["faq"]})
    assert (found["text"], found["document"]["version"]) == ("年假几天？\n\n十五天", 2)


def test_bad_faq_rows_are_named_and_nothing_is_imported(world, library):
    table = "question,answer,sensitivity\nWhy?,So.,\nwhy?,Thus.,\nWhen?,,\nWho?,Me.,secret"

    problem = send(world.admin, "faqs", table, collection=library, expect=400)

    assert [error["row"] for error in problem["errors"]] == [3, 4, 5]
    assert world.admin.get("/documents")["results"] == []


def test_numbers_are_imported_as_the_sheet_shows_them(world, library):
    book = files.workbook(FAQ=[["Question", "Answer"], ["Discount?", 0.15], [], ["Extension?", 7]])
    book["FAQ"]["B2"].number_format, book["FAQ"]["B4"].number_format = "0%", "000"

    send(world.admin, "faqs", files.saved(book), "a.xlsx", collection=library)
    world.settle()

    texts = {result["text"] for result in world.admin.search("discount extension")}
    assert texts == {"Discount?\n\n15%", "Extension?\n\n007"}


def test_hidden_cells_are_left_out_and_named_and_formats_stay(world, roles):
    rows = [["Username", "Roles", "Email"], [7, "hr", "a@example.com"], ["eve", "admin"], ["bo", "it"]]
    book = files.workbook(Staff=rows)
    sheet = book["Staff"]
    sheet["A2"].number_format, sheet["B4"].font = "000", Font(color="FFFFFF")
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["C"].hidden = True

    result = send(world.admin, "users", files.saved(book), "a.xlsx")

    assert result["hidden"] == ["row 3", "column C", "cell B4"]
    assert {name: (bool(email), held) for name, (email, _, held) in people(world).items()} == {
        "007": (False, ["hr"]),
        "bo": (False, []),
    }


def test_a_hidden_label_a_struck_role_and_an_uncalculated_formula_stop_the_import(world, roles, library):
    book = files.workbook(FAQ=[["Question", "Answer", "Sensitivity"], ["Pay?", "High.", "restricted"]])
    book["FAQ"].column_dimensions["C"].hidden = True
    problem = send(world.admin, "faqs", files.saved(book), "a.xlsx", collection=library, expect=400)
    assert problem["code"] == "hidden_column"

    book = files.workbook(Staff=[["Username", "Roles"], ["ana", "hr"], ["=LOWER(D3)", "it"]])
    book["Staff"]["B2"].font = Font(strike=True)
    detail = send(world.admin, "users", files.saved(book), "a.xlsx", expect=400)["detail"]
    assert "B2 holds struck-out text" in detail
    assert "A3 holds a formula that was never calculated" in detail


def test_an_old_list_brings_nobody_back_unless_asked_to(world, roles):
    table = "username,roles,active\nana,hr,yes\nbo,it,yes"
    world.admin.post("/users", username="ana", display_name="Ana", is_active=False)

    result = send(world.admin, "users", table)

    assert (result["left_inactive"], result["changes"]["roles_given"]) == (["Ana"], {"it": ["bo"]})
    assert not world.admin.get("/users", username="ana")["results"][0]["is_active"]
    assert send(world.admin, "users", table, reactivate=True)["changes"]["reactivated"] == ["Ana"]
    assert world.admin.get("/users", username="ana")["results"][0]["is_active"]
