"""Confluence Cloud and Data Center, against a stand-in."""

import pytest

from tests.sync.synced import Synced, connect, outcome

pytestmark = pytest.mark.slow


@pytest.fixture
def sync(world, wiki, readers):
    def sync():
        connect(world, "confluence", **wiki.settings)
        return Synced(world, wiki.location)

    return sync


def test_a_reader_passes_the_site_the_space_every_page_above_and_the_page(wiki, readers, sync):
    wiki.groups |= {"hr": ["ann", "cy", "dan"], "leads": ["ann", "bob"], "a": [], "b": []}
    wiki.space_readers = ["hr"]
    wiki.add("Open", attachments={"sheet.txt": "The budget sheet."})
    wiki.add("Outside the space", restricted_to=["bob", "cy", "dan"])
    top = wiki.add("Top", restricted_to=["a", "b", "leads"], type="folder" if wiki.is_cloud else "page")
    deep = wiki.add("Three", wiki.add("Two", wiki.add("One", top)))
    wiki.add(".NET", deep, ["ann", "cy"], attachments={"pay.txt": "The budget for pay."})

    source = sync()

    only_ann = dict.fromkeys(["One", "Two", "Three", ".NET", "pay", *["Top"] * (not wiki.is_cloud)], "ann")
    assert readers() == {"Open": "ann cy", "sheet": "ann cy", "Outside the space": "cy", **only_ann}

    wiki.requests.clear()
    wiki.pages[top].restricted_to = []
    wiki.space_readers, wiki.viewers = ["hr", *["bob"] * (not wiki.is_cloud)], ["bob"]
    source.sync()
    assert (readers()["Three"], readers()["pay"]) == ("ann bob cy", "ann cy")
    assert wiki.asked("download|body") == []


@pytest.mark.parametrize(
    ("failing", "status", "body", "still_open"),
    [
        ("1001/restriction", 403, b"", {"Open"}),
        ("1001/restriction.*start=2", 500, b"", {"Open"}),
        ("1002/restriction", 200, {"restrictions": {"_expandable": {}}}, {"Open", "Top"}),
        ("/permissions", 403, b"", set()),
    ],
)
def test_a_restriction_that_cannot_be_read_closes_and_is_never_taken_for_none(
    wiki, readers, sync, failing, status, body, still_open
):
    wiki.add("Open")
    wiki.add("Below", wiki.add("Top", restricted_to=["ann", "dan"]))
    source = sync()
    wiki.add("New", "1002")

    wiki.fail(failing, status, body=body)
    source.sync()

    assert set(readers()) == still_open
    assert source.problems()["New.html"] == source.problems()["Below.html"] == "permissions_unreadable"


def test_edits_renames_and_deletions_and_a_listing_that_breaks_off(wiki, readers, sync):
    macro = '<ac:structured-macro><ac:parameter ac:name="language">zzz</ac:parameter><ac:plain-text-body>'
    ids = [wiki.add(title, attachments={"file.txt": "A budget."} if title == "C" else {}) for title in "ABC"]
    source = sync()
    document = source.url("A.html")

    wiki.fail(r"(5/pages|api/content)\?.*cursor=2", 500)
    assert (source.sync(), len(readers())) == ("source_unavailable", 4)
    wiki.faults.clear()
    wiki.fail("attachment", 403)
    source.sync()
    assert (set(readers()), source.files()["C/file.txt"]["status"]) == ({"A", "B", "C"}, "closed")

    wiki.faults.clear()
    body = f"<p>The budget.</p>{macro}<![CDATA[a < b]]></ac:plain-text-body></ac:structured-macro>"
    vars(wiki.pages[ids[0]]).update(title="Renamed", version=2, body=body)
    del wiki.pages[ids[1]]
    assert source.sync() == {"changed": 1, "removed": 1, "access": 1, "unchanged": 1}
    text = readers.people["ann"].get(f"{document}/text")["text"]
    assert (set(readers()), "a < b" in text, "zzz" in text) == ({"Renamed", "C", "file"}, True, False)


def test_a_failed_test_names_the_cause(world, wiki):
    connection = connect(world, "confluence", **wiki.settings)
    assert outcome(world, connection) is None
    assert outcome(world, connection, user_groups=["nobody"]) == "invalid"
    wiki.fail("/group", 403)
    assert outcome(world, connection) == "missing_right"
    assert outcome(world, connection, password="wrong") == "password"
