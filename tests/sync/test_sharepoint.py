"""SharePoint Online, against a stand-in."""

import pytest

from tests.sync.standins.graph import claim, granted, group, link, site_group, user
from tests.sync.synced import Synced, connect, outcome

pytestmark = pytest.mark.slow

ALL = "ann bob cy guest"
ONLY_ANN = [granted(user("ann"))]


@pytest.fixture
def sync(world, microsoft, readers):
    def sync(below="/sites/hr", **settings):
        connect(world, "sharepoint", **microsoft.settings | settings)
        return Synced(world, microsoft.url + below)

    return sync


def test_each_kind_of_grant_admits_exactly_whom_it_means(world, microsoft, readers, sync):
    microsoft.members |= {"team": ["bob", "inner"], "inner": ["cy"]}
    microsoft.owners["team"] = ["ann"]
    microsoft.site_groups |= {
        ("hr", 3): [user("ann"), user("guest"), group("inner")],
        ("it", 3): [user("bob")],
    }
    cases = {
        "inherits": (None, ALL),
        "nested": ([granted(group("team"), "write")], "bob cy"),
        "owners": ([granted(group("team", owners=True), "owner")], "ann"),
        "site": ([granted(site_group(3))], "ann cy guest"),
        "staff": ([granted(claim("c:0-.f|rolemanager|spo-grid-all-users/corp"))], "ann bob cy"),
        "limited": (
            [
                *ONLY_ANN,
                granted(user("bob"), "sp.eingeschränkter zugriff"),
                granted(user("cy")) | {"roles": []},
            ],
            "ann",
        ),
        "links": ([link("anonymous"), link("organization", user("cy")), link("users", user("bob"))], "bob"),
        "request": ([*ONLY_ANN, link("users", user("bob"), type="createOnly")], "ann"),
        "named": ([*ONLY_ANN, granted(claim("i:0#.f|membership|bob@corp.test"))], "ann"),
        "paged": ([link("anonymous")] * 4 + ONLY_ANN, "ann"),
        "expiry": (
            [
                granted(user(name), expirationDateTime=f"{year}-01-01T00:00:00Z")
                for name, year in (("ann", "2020"), ("bob", "2999"), ("cy", "0001"))
            ],
            "bob cy",
        ),
    }
    for title, (permissions, _) in cases.items():
        microsoft.add(f"{title}.txt", permissions=permissions)
    microsoft.add("elsewhere.txt", "it", [granted(site_group(3))])

    source = sync()
    world.admin.post("/sources", location=f"{microsoft.url}/sites/it", collection=source.collection)
    world.settle()

    assert readers() == {title: who for title, (_, who) in cases.items()} | {"elsewhere": "bob"}
    [hit] = readers.people["ann"].search("inherits", legs=["bm25"])
    assert hit["document"]["source_url"] == f"{microsoft.url}/sites/hr/Shared%20Documents/inherits.txt"


def test_the_feed_carries_changes_down_to_what_it_does_not_mention(microsoft, readers, sync):
    for name, parent in (
        ("a", "hr"),
        ("b", "a"),
        ("deep.txt", "b"),
        ("old", "hr"),
        ("gone.txt", "old"),
        ("top.txt", "hr"),
    ):
        microsoft.add(name, parent)
    source = sync()
    before = source.files()["Shared Documents/a/b/deep.txt"]["document"]
    microsoft.requests.clear()
    assert source.sync() == {"unchanged": 3}
    assert len(microsoft.asked("/permissions")) == 1 and all(
        "token=" in url for url in microsoft.asked("/delta")
    )

    microsoft.change("a", permissions=ONLY_ANN)
    microsoft.change("b", name="renamed")
    microsoft.change("old", is_deleted=True)
    microsoft.change("top.txt", parent="b")
    assert source.sync() == {"moved": 2, "removed": 1}
    assert readers() == {"deep": "ann", "top": "ann"}
    assert source.files()["Shared Documents/a/renamed/deep.txt"]["document"] == before

    microsoft.change("a", is_deleted=True)
    source.sync(allow_empty=True)
    microsoft.change("a", is_deleted=False, name="again")  # Without the mark of its own permissions.
    microsoft.change("top.txt", is_draft=True)
    source.sync()
    assert (readers(), microsoft.asked("/content")) == ({"deep": "ann"}, [])


def test_an_expired_cursor_lists_anew_and_finds_what_went_meanwhile(microsoft, readers, sync):
    microsoft.add("stays.txt")
    microsoft.add("goes.txt")
    source = sync("/sites/hr/Shared%20Documents/Forms/AllItems.aspx?viewid=1")
    microsoft.change("goes.txt", is_deleted=True)
    microsoft.oldest_cursor = microsoft.clock

    assert source.sync() == {"unchanged": 1, "removed": 1}
    assert (readers(), set(source.files())) == ({"stays": ALL}, {"stays.txt", "goes.txt"})


@pytest.mark.parametrize(
    ("status", "body", "where"),
    [
        (403, b"", ""),
        (500, b"", ".*cursor=2"),
        (200, {}, ""),
        (200, {"value": [], "@odata.nextLink": "http://localhost/"}, ""),
    ],
)
def test_permissions_that_cannot_be_read_whole_close_their_documents(
    microsoft, readers, sync, status, body, where
):
    microsoft.add("open.txt")
    microsoft.add("team", permissions=ONLY_ANN * 3)
    microsoft.add("pay.txt", "team")
    source = sync("/sites/hr/Shared Documents")

    microsoft.fail(f"items/team/permissions{where}", status, body=body)
    assert (source.sync(), readers()) == ({"unchanged": 1, "denied": 1}, {"open": ALL})
    assert source.problems() == {"team/pay.txt": "permissions_unreadable"}

    microsoft.faults.clear()
    assert (source.sync(), readers()["pay"]) == ({"unchanged": 1, "access": 1}, "ann")


def test_groups_follow_and_a_reading_that_breaks_off_changes_nothing(world, microsoft, readers, sync):
    microsoft.members["team"] = ["ann", "bob", "cy"]
    microsoft.add("pay.txt", permissions=[granted(group("team"))])
    source = sync()
    microsoft.members["team"].remove("ann")
    microsoft.users["bob"] = {"accountEnabled": False}

    microsoft.fail("/users.*cursor=2", 500)
    assert (source.sync(), readers()) == ("source_unavailable", {"pay": "ann bob cy"})
    microsoft.faults.clear()
    assert (source.sync(), readers()) == ({"unchanged": 1}, {"pay": "cy"})
    microsoft.fail("transitiveMembers", 403)
    assert (source.sync(), readers()) == ({"unchanged": 1}, {})


def test_an_address_links_nobody_unless_an_admin_vouches_for_it(world, microsoft, readers, sync):
    microsoft.add("pay.txt")
    sync(trust_email=False)
    [connection] = world.admin.get("/connections")["results"]
    assert (readers(), connection["unlinked_accounts"]) == ({}, 4)

    accounts = f"/connections/{connection['id']}/principals"
    [ann] = world.admin.get(accounts, unlinked=True, name="ann")["results"]
    world.admin.patch(f"{accounts}/{ann['id']}", user=ann["suggested_user"])
    assert readers() == {"pay": "ann"}


def test_a_failed_test_names_the_cause(world, microsoft):
    connection = connect(world, "sharepoint", **microsoft.settings)
    assert outcome(world, connection) is None
    assert outcome(world, connection, certificate=None, client_secret="wrong") == "password"
    microsoft.fail("/groups", 403)
    assert outcome(world, connection, client_secret="secret") == "missing_right"
