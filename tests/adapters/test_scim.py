"""Requests in the forms that Okta and Entra ID document."""

import time
from uuid import uuid4

import pytest
from django.test import Client

from accounts.models import ProvisionedUser
from tests.adapters.clients import headers_of
from tests.world import Api

ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"


class Scim:
    def __init__(self, api):
        self.client = Client(headers=headers_of(api))

    def send(self, method, path, body=None, expect=None):
        options = {} if method == "get" else {"content_type": "application/scim+json"}
        response = getattr(self.client, method)(f"/scim/v2{path}", body or {}, **options)
        assert response.status_code == expect if expect else response.status_code < 300, response.content
        if response.status_code == 204:
            return None
        assert response["Content-Type"] == "application/scim+json"
        return response.json()

    def get(self, path, expect=None, **query):
        return self.send("get", path, query, expect)

    def find(self, path, text):
        return [resource["id"] for resource in self.get(path, filter=text)["Resources"]]

    def patch(self, path, *operations, expect=None):
        body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations}
        return self.send("patch", path, body, expect)

    def user(self, name, **fields):
        body = {"userName": name, "emails": [{"value": f"{name}@example.com", "primary": True}]} | fields
        return self.send("post", "/Users", body, 201)["id"]

    def group(self, name, *members, **fields):
        body = {"displayName": name, "members": [{"value": member} for member in members]} | fields
        return f"/Groups/{self.send('post', '/Groups', body, 201)['id']}"


@pytest.fixture
def scim(world):
    return Scim(world.user("directory", "admin", kind="agent"))


@pytest.fixture
def in_hr(world):
    """Who holds the role that the group People is mapped to."""
    world.role("hr")
    world.admin.post("/group-mappings", group="People", role="hr")
    return lambda: [user["username"] for user in world.admin.get("/users", role="hr")["results"]]


def test_oktas_user_lifecycle(world, scim):
    assert scim.get("/Users", filter='userName eq "ana@example.com"', count=100)["totalResults"] == 0
    body = {
        "userName": "ana@example.com",
        "name": {"givenName": "Ana", "familyName": "Silva"},
        "emails": [
            {"value": "home@example.com", "type": "home"},
            {"value": "ana@example.com", "primary": True},
        ],
        "externalId": "00u1",
        "groups": [],
        "password": "placeholder-1234",
        "active": True,
    }
    created = scim.send("post", "/Users", body, 201)
    path = f"/Users/{created['id']}"

    user = world.admin.get(path.lower())
    assert (user["display_name"], user["email"], user["roles"]) == (
        "Ana Silva",
        "ana@example.com",
        ["everyone"],
    )
    stored = ProvisionedUser.objects.get(user=created["id"])
    assert not stored.user.has_usable_password() and "placeholder" not in f"{created}{stored.attributes}"
    assert scim.get(path) == created and created["meta"]["location"].endswith(f"/scim/v2{path}")
    assert (
        scim.send("post", "/Users", body | {"userName": "ANA@example.com"}, 409)["scimType"] == "uniqueness"
    )

    scim.send("put", path, created | {"name": {"givenName": "Ana", "familyName": "Costa"}})
    assert world.admin.get(path.lower())["display_name"] == "Ana Costa"


def test_entras_user_updates(world, scim):
    path = f"/Users/{scim.user('wei', emails=[], **{ENTERPRISE: {'division': 'East'}})}"

    scim.patch(
        path,
        {"op": "Add", "path": 'emails[type eq "work"].value', "value": "wei@example.com"},
        {"op": "Replace", "path": "name.familyName", "value": "林"},
        {"op": "Add", "path": f"{ENTERPRISE}:department", "value": "Robotics"},
        {"op": "Add", "path": f"{ENTERPRISE}:manager", "value": "someone"},
        {"op": "Add", "path": 'phoneNumbers[type eq "mobile"].value', "value": "555"},
        {"op": "Replace", "path": "USERNAME", "value": "lin.wei"},
    )
    changes = {
        "displayName": "林薇",
        "name.givenName": "薇",
        'emails[type eq "work"].value': "lin@example.com",
    }
    user = scim.patch(
        path,
        {"op": "replace", "value": changes | {ENTERPRISE: {"division": "West"}}},
        {"op": "Remove", "path": f"{ENTERPRISE}:manager"},
        {"op": "Remove", "path": 'phoneNumbers[type eq "mobile"].value'},
    )

    assert user["name"] == {"familyName": "林", "givenName": "薇"} and user["phoneNumbers"] == []
    assert (
        user[ENTERPRISE] == {"division": "West", "department": "Robotics"} and ENTERPRISE in user["schemas"]
    )
    ours = world.admin.get(path.lower())
    assert (ours["username"], ours["display_name"], ours["email"]) == ("lin.wei", "林薇", "lin@example.com")


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "replace", "value": {"active": False}},
        {"op": "Replace", "path": "active", "value": "False"},
        {"op": "Add", "path": "urn:ietf:params:scim:schemas:core:2.0:User:Active", "value": False},
    ],
)
def test_someone_who_leaves_loses_every_way_in_at_once(operation, world, scim, agent, provider):
    ana = scim.user("ana")
    ways = [world.key("ana"), Api(provider.token("ana")), agent.acting_for("ana")]
    assert [api.send("get", "/me").status_code for api in ways] == [200, 200, 200]

    assert scim.patch(f"/Users/{ana}", operation)["active"] is False
    scim.send("put", f"/Users/{ana}", {"userName": "ana", "title": "Left"})

    assert [api.send("get", "/me").status_code for api in ways] == [401, 401, 403]
    assert scim.find("/Users", 'userName eq "ana" and active eq false') == [ana]


def test_a_deleted_user_is_gone_and_a_namesake_inherits_nothing(world, scim, in_hr):
    old = scim.user("ana")
    group, key = scim.group("People", old), world.key("ana")
    key.post("/memories", text="I like tea.")

    scim.send("delete", f"/Users/{old}", expect=204)

    scim.get(f"/Users/{old}", 404)
    key.get("/me", expect=401)
    assert scim.user("ana") != old
    assert (scim.get(group)["members"], in_hr(), world.key("ana").get("/memories")["results"]) == ([], [], [])


def test_lookups_and_pages(world, scim):
    by_hand = world.user("ben", email="ben@example.com").id
    ids = [scim.user(f"user{n}", externalId=f'x "{n}" and ]') for n in range(3)]

    assert scim.find("/Users", 'USERNAME EQ "User1"') == [ids[1]]
    assert scim.find("/Users", r'externalId eq "x \"2\" and ]"') == [ids[2]]
    assert scim.find("/Users", 'emails[type eq "work"].value eq "ben@example.com"') == [by_hand]
    assert scim.find("/Users", 'emails[type eq "work" and value eq "ben@example.com"]') == [by_hand]
    assert scim.find("/Users", 'userName eq "ben@example.com"') == [by_hand]
    for text in (f'userName eq "{uuid4()}"', 'userName eq ""', 'id eq "nonsense"', 'userName eq "directory"'):
        assert scim.find("/Users", text) == []
    page = scim.get("/Users", startIndex=3, count=2, attributes="userName")
    assert (page["totalResults"], page["startIndex"], page["itemsPerPage"]) == (5, 3, 2)
    assert [(set(user), user["id"]) for user in page["Resources"]] == [
        ({"id", "schemas", "userName"}, i) for i in ids[:2]
    ]
    assert scim.get("/Users", count=0, startIndex=-4)["Resources"] == []
    for text in (
        'userName co "a"',
        'userName eq "a" or id eq "b"',
        'title eq "x"',
        "userName",
        'id eq "\\u0000"',
        " ",
        "not (" * 330 + 'id eq "a"' + ")" * 330,
        "(" * 990 + "id pr" + ")" * 990,
    ):
        assert scim.get("/Users", 400, filter=text)["scimType"] == "invalidFilter"


def test_each_way_of_changing_members(scim, in_hr):
    ana, ben, cy = (scim.user(name) for name in ("ana", "ben", "cy"))
    group = scim.group("People")

    def after(op, path=None, *members):
        value = [{"value": member, "$ref": None} for member in members] if members else None
        scim.patch(group, {"op": op, "path": path, "value": value}, expect=204)
        return in_hr()

    assert after("Add", "members", ana, ben, cy, ana) == after("add", "members", ben) == ["ana", "ben", "cy"]
    assert after("Remove", "members", ben.upper()) == ["ana", "cy"]
    assert (
        after("remove", f'members[value eq "{cy}"]')
        == after("remove", f'members[value eq "{cy}"]')
        == ["ana"]
    )
    assert after("replace", "members", ben, str(uuid4())) == ["ben"]
    assert len(scim.find("/Groups", f'displayName eq "people" and members[value eq "{ben}"]')) == 1
    assert "members" not in scim.get(group, excludedAttributes="members")
    assert after("remove", "members") == []
    scim.send("put", group, {"displayName": "People", "members": [{"value": cy}]})
    assert in_hr() == ["cy"]
    scim.send("delete", group)
    assert in_hr() == []


def test_groups_give_only_mapped_roles_and_take_only_their_own(world, scim, in_hr):
    ana, ben, entra_id = scim.user("ana"), world.user("ben", "hr").id, str(uuid4())
    scim.group("admin", ana)
    scim.group(entra_id, scim.user("cy"))
    people, staff = scim.group("People", ana, ben), scim.group("Staff", ana, externalId=entra_id)
    assert world.key("ana").get("/me")["roles"] == ["everyone", "hr"]
    assert scim.send("post", "/Groups", {"displayName": "people"}, 409)["scimType"] == "uniqueness"

    scim.patch(people, {"op": "replace", "value": {"id": people.rpartition("/")[2], "displayName": "Former"}})
    assert in_hr() == ["ben"]
    world.admin.post("/group-mappings", group=entra_id, role="hr")
    assert in_hr() == ["ana", "ben"]
    world.admin.delete(f"/group-mappings?group={entra_id}&role=hr")
    assert in_hr() == ["ben"] and len(scim.get(staff)["members"]) == 1


def test_a_token_from_before_a_removal_does_not_undo_it(scim, in_hr, provider):
    group = scim.group("People", scim.user("ana"))
    token = Api(provider.token("ana", groups=["People"], iat=int(time.time()) - 5))
    assert "hr" in token.get("/me")["roles"]

    scim.patch(group, {"op": "remove", "path": "members"})

    assert token.get("/me")["roles"] == ["everyone"]


def test_only_this_tenants_admins_and_people_are_involved(world, new_world, scim):
    ana, other = scim.user("ana"), Scim(new_world().admin)
    group = scim.group("People", ana)

    for path in ("/Users", "/Groups", "/Schemas", "/ResourceTypes", "/ServiceProviderConfig"):
        assert Scim(world.key("ana")).get(path, 403)["status"] == "403"
        Scim(Api("kg_wrong")).get(path, 401)
    for path in (f"/Users/{ana}", group):
        other.get(path, 404)
        other.send("delete", path, expect=404)
    assert other.get(other.group("People", ana))["members"] == []
    assert "last admin" in scim.send("delete", f"/Users/{world.admin.id}", expect=409)["detail"]


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "move", "path": "title", "value": "x"},
        {"op": "replace", "path": "active", "value": "maybe"},
        {"op": "replace", "path": "active"},
        {"op": "replace", "path": "emails", "value": ["plain"]},
        {"op": "replace", "path": "userName.part", "value": "x"},
        {"op": "replace", "path": 'emails[type eq "home"]', "value": {}},
        {"op": "replace", "path": "a[[", "value": "x"},
        {"op": "replace", "path": "title", "value": "x" * 40_000},
        {"op": "remove", "path": "userName"},
        {"op": "remove"},
    ],
)
def test_a_bad_patch_changes_nothing(operation, scim):
    path = f"/Users/{scim.user('ana')}"
    before = scim.get(path)

    refusal = scim.patch(path, {"op": "add", "path": "nickName", "value": "A"}, operation, expect=400)

    assert refusal["scimType"] and scim.get(path) == before


def test_discovery(scim):
    assert scim.get("/ServiceProviderConfig")["patch"] == {"supported": True}
    for kind in scim.get("/ResourceTypes")["Resources"]:
        assert scim.get(f"/ResourceTypes/{kind['id']}") == kind
        assert scim.get(f"/Schemas/{kind['schema']}")["attributes"][0]["required"]
        assert "Resources" in scim.get(kind["endpoint"])
    assert scim.get("/Schemas")["totalResults"] == 2
    scim.get("/Schemas/other", 404)
    scim.send("post", "/Bulk", expect=404)


@pytest.mark.parametrize("path", ["manager", f"{ENTERPRISE}:manager"])
@pytest.mark.parametrize("form", [str, lambda id_: {"value": id_}, lambda id_: [{"$ref": "x", "value": id_}]])
def test_entra_asks_whether_someone_has_a_manager(scim, path, form):
    ana, first, second = scim.user("ana"), scim.user("bo"), scim.user("cy")

    def reports_to(manager, name="manager"):
        return scim.get("/Users", filter=f'id eq "{ana}" and {name} eq "{manager}"', attributes="id")[
            "Resources"
        ]

    assert reports_to(first) == []
    scim.patch(f"/Users/{ana}", {"op": "Add", "path": path, "value": form(first)})
    user = scim.patch(f"/Users/{ana}", {"op": "Replace", "path": path, "value": form(second)})

    assert user[ENTERPRISE]["manager"]["value"] == second
    assert reports_to(first) == []
    for name in ("manager", f"{ENTERPRISE}:manager", f"{ENTERPRISE}:manager.value"):
        assert [found["id"] for found in reports_to(second.upper(), name)] == [ana]
    scim.patch(f"/Users/{ana}", {"op": "Remove", "path": path})
    assert reports_to(second) == []
