"""On random companies, every way to read agrees with the independent model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.models import User
from knowledge.models import Collection, Document, Project
from tests.access.model import LABELS, PERMISSIONS, Company, Doc, KeyLimits, Person, as_api_grants

pytestmark = pytest.mark.slow

ROLES, PEOPLE, COLLECTIONS = ["r0", "r1", "r2"], ["ana", "ben", "cy"], ["c0", "c1"]
ADMIN = ("user", "root")

labels = st.sampled_from(LABELS)
grantees = st.sampled_from(
    [*(("role", role) for role in [*ROLES, "everyone"]), *(("user", name) for name in PEOPLE)]
)
grants = st.dictionaries(grantees, st.sampled_from(PERMISSIONS), max_size=3)
rarely = st.sampled_from([False, False, False, True])
retirements = st.sampled_from(
    [{"archived": True}, {"valid_until": "2001-01-01"}, {"valid_from": "2999-01-01"}]
)
key_limits = st.builds(KeyLimits, labels, st.none() | st.sets(st.sampled_from(COLLECTIONS)), st.booleans())


def documents(title):
    return st.builds(
        Doc, st.just(title), st.sampled_from(COLLECTIONS), labels, st.booleans(), grants, rarely, rarely
    )


@st.composite
def companies(draw):
    company = Company()
    company.clearances |= {role: draw(labels) for role in ROLES}
    company.people = {
        name: Person(name, draw(st.sets(st.sampled_from(ROLES))), draw(rarely)) for name in PEOPLE
    }
    company.collection_grants = {name: draw(grants) for name in COLLECTIONS}
    company.documents = {title: draw(documents(title)) for title in (f"Paper{n}" for n in range(6))}
    return company


class Built:
    def __init__(self, world, company, data):
        self.world, self.company, self.data = world, company, data
        for role in ROLES:
            world.role(role, company.clearances[role])
        self.keys = {
            name: world.user(name, *person.roles, kind="agent" if person.is_agent else "person")
            for name, person in company.people.items()
        }
        self.collections = {
            name: world.collection(name, grants=as_api_grants(held))
            for name, held in company.collection_grants.items()
        }
        self.ids = {}
        for title, doc in company.documents.items():
            # Each mentions every other, so that the graph has paths to everything.
            text = f"The quarterly budget. See {' and also '.join(company.documents)}."
            self.ids[title] = world.document(
                self.collections[doc.collection], title, text, settle=False, **self._fields(doc)
            )
            self._retire(doc)
        world.settle()

    def _fields(self, doc):
        grants = as_api_grants(doc.grants | {ADMIN: "manage"})
        return {
            "sensitivity": doc.label,
            "inherit_access": doc.inherits,
            "grants": grants,
            "draft": doc.draft,
        }

    def _retire(self, doc):
        in_force = {"archived": False, "valid_from": None, "valid_until": None}
        change = self.data.draw(retirements) if doc.retired else {}
        self.world.admin.patch(f"/documents/{self.ids[doc.title]}", **in_force | change)

    def change_at_random(self):
        admin, company, draw = self.world.admin, self.company, self.data.draw
        *changed, deleted = draw(st.permutations(list(self.ids)))[:3]
        for title in changed:
            doc = company.documents[title] = draw(documents(title))
            admin.patch(
                f"/documents/{self.ids[title]}",
                collection=self.collections[doc.collection],
                **self._fields(doc),
            )
            self._retire(doc)
        admin.delete(f"/documents/{self.ids[deleted]}")
        company.documents[deleted].deleted = True
        company.collection_grants["c0"] = draw(grants)
        admin.put(
            f"/collections/{self.collections['c0']}/grants",
            grants=as_api_grants(company.collection_grants["c0"]),
        )
        company.people["ana"].roles = draw(st.sets(st.sampled_from(ROLES)))
        admin.patch(f"/users/{self.keys['ana'].id}", roles=list(company.people["ana"].roles))

    def check(self, api, name, limits=None, foreign_ids=()):
        company = self.company
        listed = {row["title"]: row["permission"] for row in api.get("/documents")["results"]}
        assert listed == {
            title: company.permission(name, company.documents[title], limits)
            for title in company.readable(name, limits)
        }
        for title, document_id in self.ids.items():
            assert api.send("get", f"/documents/{document_id}/text").status_code == (
                200 if title in listed else 404
            )
        for document_id in foreign_ids:
            api.get(f"/documents/{document_id}", expect=404)
        for leg in ("bm25", "dense", "graph"):
            results = api.search(f"budget {' '.join(self.ids)}", legs=[leg], top_k=100)
            expected = {self.ids[title] for title in company.searchable(name, limits)}
            assert {result["document"]["id"] for result in results} == expected, leg

    def check_everyone(self):
        for name, api in self.keys.items():
            self.check(api, name)


@settings(max_examples=5)
@given(company=companies(), data=st.data())
def test_search_lists_and_fetches_agree_with_the_model(new_world, company, data):
    built = Built(new_world(), company, data)
    built.check_everyone()
    built.change_at_random()
    built.check_everyone()
    built.world.settle()
    built.check_everyone()


def held(user, target):
    kind = type(target).__name__.lower()
    found = [need for need in PERMISSIONS if user.has_perm(f"{need}_{kind}", target)]
    assert user.get_all_permissions(target) == {f"knowledge.{need}_{kind}" for need in found}
    return found


def up_to(permission):
    return PERMISSIONS[: PERMISSIONS.index(permission) + 1] if permission else []


@settings(max_examples=3)
@given(company=companies(), project_grants=grants, project_label=labels, data=st.data())
def test_has_perm_agrees_with_the_model(new_world, company, project_grants, project_label, data):
    built = Built(new_world(), company, data)
    admin, stranger = built.world.admin, User.objects.get(id=new_world().admin.id)
    project = admin.post(
        "/projects", name="P", sensitivity=project_label, grants=as_api_grants(project_grants)
    )
    # Loaded before the changes, which must hold for objects in memory too.
    users = {name: User.objects.get(id=api.id) for name, api in built.keys.items()}
    targets = {title: Document.objects.get(uuid=id_) for title, id_ in built.ids.items()}
    targets |= {name: Collection.objects.get(id=id_) for name, id_ in built.collections.items()}
    targets["P"] = Project.objects.get(id=project["id"])
    built.change_at_random()
    company.people["cy"].active = data.draw(st.booleans())
    admin.patch(f"/users/{users['cy'].id}", is_active=company.people["cy"].active)
    # In the model, a collection is like a public document with its grants, and a project like one with its own.
    modelled = company.documents | {name: Doc(name, name, "public") for name in COLLECTIONS}
    modelled["P"] = Doc("P", "c0", project_label, inherits=False, grants=project_grants)

    for title, target in targets.items():
        assert held(stranger, target) == []
        for name, user in users.items():
            assert held(user, target) == up_to(company.permission(name, modelled[title])), (name, title)
    assert not users["ana"].has_perm("knowledge.read_document")


@settings(max_examples=3)
@given(company=companies(), other=companies(), limits=key_limits, data=st.data())
def test_limited_and_delegating_keys_agree_with_the_model_beside_another_tenant(
    new_world, company, other, limits, data
):
    built, neighbour = Built(new_world(), company, data), Built(new_world(), other, data)
    options = {"max_sensitivity": limits.max_label, "read_only": limits.read_only}
    if limits.collections is not None:
        options["collections"] = [built.collections[name] for name in limits.collections]
    built.world.user("bot", kind="agent")
    delegate = built.world.key("bot", delegate=True, scopes=["manage"], **options)

    for name, person in company.people.items():
        built.check(built.world.key(name, **options), name, limits, neighbour.ids.values())
        if person.is_agent:
            delegate.acting_for(name).get("/documents", expect=403)
        else:
            built.check(delegate.acting_for(name), name, limits)
