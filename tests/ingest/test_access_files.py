import pytest

from accounts.errors import Invalid
from knowledge.sync.access import parse_access_file
from tests.ingest.share import ACCESS

FOR_HR = "sensitivity: confidential\ngrants:\n  - role: hr\n"
FOR_BOTH = "grants: [{role: hr}, {role: everyone}]"
FILES = {
    "open.txt": "The rules: open.",
    "hr/pay.txt": "The rules: pay.",
    "hr/old/rates.txt": "The rules: rates.",
}


@pytest.fixture
def hana(world):
    world.role("hr", "confidential")
    return world.user("hana", "hr")


def found(api):
    return set(api.titles("rules"))


def test_nearest_access_file_decides_each_field(share, reader, hana):
    share.sync(FILES | {f"hr/{ACCESS}": FOR_HR, f"hr/old/{ACCESS}": "grants: [{user: rita}]"})
    assert (found(reader), found(hana)) == ({"open"}, {"open", "pay"})
    assert share.document("hr/old/rates.txt")["sensitivity"] == "confidential"

    assert share.sync({f"hr/{ACCESS}": "grants: [{role: hr}]"}) == {"access": 2, "unchanged": 1}
    assert found(reader) == {"open", "rates"}

    (share.root / "hr" / ACCESS).unlink()
    share.sync()
    assert found(reader) == {"open", "pay", "rates"}


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ("grants: [{role: nobody}]", "nobody"),
        ("grants: [{role: hr}", "line 1"),
        ("grant: [{role: hr}]", "unknown field"),
        ("", "must set"),
    ],
)
def test_broken_access_file_denies_old_and_new_files_until_it_is_repaired(share, reader, hana, broken, cause):
    share.sync(FILES | {f"hr/old/{ACCESS}": FOR_BOTH})

    share.sync({f"hr/{ACCESS}": broken, "hr/new.txt": "The rules: new."})
    assert found(reader) == found(hana) == {"open"}
    assert cause in share.files()[f"hr/{ACCESS}"]["problem"]["detail"]
    assert share.problems()["hr/old/rates.txt"] == "access_denied"

    share.sync({f"hr/{ACCESS}": FOR_HR})
    assert (found(hana), share.problems()) == ({"open", "pay", "rates", "new"}, {})


def test_moved_file_takes_the_access_of_its_new_folder(share, reader, hana):
    share.sync(FILES | {f"hr/{ACCESS}": FOR_HR})
    (share.root / "open.txt").rename(share.root / "hr/open.txt")
    (share.root / "hr/pay.txt").rename(share.root / "pay.txt")

    assert share.sync() == {"moved": 2, "unchanged": 1}
    assert found(reader) == {"pay"}


def test_access_file_lowers_no_label_that_a_person_or_a_rule_raised(world, share):
    world.admin.post("/labelling-rules", marking="rates", sensitivity="confidential")
    share.sync(FILES | {ACCESS: "sensitivity: confidential"})
    world.admin.patch(share.url("hr/pay.txt"), sensitivity="restricted")

    share.sync({ACCESS: "sensitivity: public"})

    assert [share.document(path)["sensitivity"] for path in FILES] == ["public", "restricted", "confidential"]


def test_archived_document_loses_the_readers_that_its_folder_loses_and_gains_none(share, reader, hana):
    share.sync(FILES)
    pay = share.url("hr/pay.txt")
    (share.root / "hr/pay.txt").unlink()
    share.sync({f"hr/{ACCESS}": FOR_BOTH})
    assert reader.get(pay)["archived"]

    assert share.sync({f"hr/{ACCESS}": "grants: [{role: hr}]"}) == {"access": 2, "unchanged": 1}
    reader.get(pay, expect=404)
    assert share.sync() == {"unchanged": 2}
    share.sync({f"hr/{ACCESS}": FOR_BOTH})
    reader.get(pay, expect=404)

    share.sync(FILES)
    assert "pay" in found(reader)


def test_removing_a_folder_with_its_access_file_opens_nothing(share, reader, hana):
    share.sync(
        {"open.txt": "Open.", "hr/pay.txt": "Pay.", ACCESS: FOR_BOTH, f"hr/{ACCESS}": "grants: [{role: hr}]"}
    )
    for name in (ACCESS, "pay.txt"):
        (share.root / "hr" / name).unlink()

    share.sync()

    reader.get(share.url("hr/pay.txt"), expect=404)
    assert hana.get(share.url("hr/pay.txt"))["archived"]


@pytest.mark.parametrize(
    "content",
    [
        FOR_HR.replace("\n", "\r\n").encode("utf-8-sig"),
        FOR_HR.replace(" ", "\xa0").encode("utf-16"),
        b"Sensitivity: Confidential\nGrants:\n- Role: hr\n  Permission: READ",
        b'{"sensitivity": "confidential", "grants": [{"role": "hr"}]}',
    ],
)
def test_access_file_reads_the_same_however_it_was_typed(content):
    assert parse_access_file(content).model_dump() == parse_access_file(FOR_HR.encode()).model_dump()


def test_repeated_key_is_refused():
    with pytest.raises(Invalid, match="twice"):
        parse_access_file(b"grants: [{role: hr}]\nGrants: [{role: everyone}]")
