import random

from accounts.actor import actor_for_user
from accounts.models import User
from knowledge.models import Document, Need
from tests.web.visitor import Visitor
from tests.world import grant

LABELS = ("public", "internal", "confidential", "restricted")


def test_explanations_agree_with_the_rule_on_random_grants(world):
    rng = random.Random(7)
    roles = [world.role(f"r{n}", label)["name"] for n, label in enumerate(LABELS)]
    names = [f"u{n}" for n in range(6)]
    for n, name in enumerate(names):
        kind = "agent" if n == 1 else "person"
        world.admin.post("/users", username=name, roles=rng.sample(roles, n % 3), is_active=n > 0, kind=kind)

    def some_grants():
        grantees = [{"role": role} for role in (*roles, "everyone")] + [{"user": name} for name in names]
        return [grant(rng.choice(list(Need)), **who) for who in rng.sample(grantees, 3)]

    collections = [world.collection(f"c{n}", grants=some_grants()) for n in range(3)]
    for n in range(16):
        fields = {"sensitivity": rng.choice(LABELS), "inherit_access": n % 3 > 0, "draft": n % 4 == 0}
        dates = rng.choice([{}, {}, {"valid_until": "2020-01-01"}])
        world.document(
            rng.choice(collections), "d", "Text.", grants=some_grants(), settle=False, **fields, **dates
        )
    world.settle()

    explained = {
        (document.id, row["user"]): row
        for document in Document.objects.all()
        for row in world.admin.get(f"/documents/{document.uuid}/access")["results"]
    }
    told = {key: row["permission"] for key, row in explained.items() if row["permission"]}
    actors = [actor_for_user(user) for user in User.objects.all()]
    assert told == {
        (document.id, actor.username): need
        for actor in actors
        for need in Need
        for document in Document.objects.permitted_to(actor, need)
    }
    assert {key for key, row in explained.items() if row["searchable"]} == {
        (document.id, actor.username)
        for actor in actors
        for document in Document.objects.searchable_by(actor)
    }
    assert {code for row in explained.values() for code in row["obstacles"]} == {
        "inactive",
        "clearance",
        "draft",
    }


def test_it_says_why_a_person_cannot_read_and_only_to_admins(world, admin, ann, handbook):
    sealed = world.document(handbook, "Sealed", "Text.", inherit_access=False, sensitivity="restricted")
    private = world.document(world.collection("Private"), "Private", "Text.", settle=False)

    def obstacles(document):
        return world.admin.get(f"/documents/{document}/access", user="ann")["results"][0]["obstacles"]

    assert (obstacles(sealed), obstacles(private)) == (["not_inherited", "clearance"], ["no_grant"])
    assert "does not inherit it" in admin.read(f"/documents/{sealed}/access", user="ann@example.com")
    ann.get(f"/documents/{sealed}/access", expect=403)
    ann.get(f"/users/{ann.id}/access", expect=403)


def test_a_hand_over_moves_personal_grants_and_never_lowers_the_successors(world, admin, ann):
    bob = world.user("bob")
    shared = world.collection("Shared", grants=[grant(user="ann"), grant("manage", user="bob")])
    world.document(
        world.collection("Deals"), "Deal", "Merger terms.", grants=[grant("write", user="ann")], owner="ann"
    )
    assert "Deal" in admin.read(f"/admin/access/{ann.id}")

    admin.post(f"/admin/access/{ann.id}", to="bob")

    reach = world.admin.get(f"/users/{bob.id}/access")
    assert [(held["name"], held["permission"]) for held in reach["grants"]] == [
        ("Shared", "manage"),
        ("Deal", "write"),
    ]
    assert (reach["owned_documents"], bob.titles("merger"), ann.titles("merger")) == (1, ["Deal"], [])
    admin.post(f"/admin/access/{bob.id}", revoke=1)
    assert bob.titles("merger") == []
    bob.get(f"/collections/{shared}", expect=404)


def test_the_playground_searches_what_both_may_read_and_is_audited(world, ann, handbook):
    world.role("operators", "restricted", ["admin"])
    otto = Visitor(world.user("otto", "operators"))
    world.document(handbook, "For both", "The bonus is paid in May.", settle=False)
    for name in ("ann", "otto"):
        world.document(
            world.collection(name, grants=[grant(user=name)]), f"Only {name}", "The bonus is paid."
        )
    ann.post("/memories", text="My bonus is paid to the canary fund.")

    shown = otto.submit("/admin/playground", 200, user="ann", query="When is the bonus paid?")

    assert "paid in May" in shown
    assert [text for text in ("Only ann", "Only otto", "canary") if text in shown] == []
    trail = world.admin.get("/audit", user="ann", action="context")["results"]
    assert [entry["via"] for entry in trail] == ["otto"]
