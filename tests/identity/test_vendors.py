"""The presets, sign-in and access tokens, against stand-ins for Entra ID and Okta."""

from html import unescape
from uuid import uuid4

import pytest
import requests
from django.test import Client

from accounts.errors import Invalid
from accounts.models import ChangeEvent, ProviderIdentity, User
from accounts.provider_presets import preset_settings
from tests.adapters.test_scim import Scim
from tests.identity.setting_up import from_preset, signed_in_as
from tests.identity.standins import CLIENT, SECRET, Entra, Okta
from tests.web.visitor import Visitor
from tests.world import Api

FINANCE = "17090ba9-8857-461c-9297-c215c350d332"
MANY = [str(uuid4()) for _ in range(250)]
PLAIN, WITH_FINANCE = ("everyone",), ("everyone", "finance")


@pytest.fixture
def ann(world):
    world.role("finance")
    world.admin.post("/group-mappings", group=FINANCE, role="finance")
    return world.user("ann", email="ann@example.com").id


@pytest.fixture
def entra(admin, ann):
    with Entra().running() as entra:
        ours = {"issuer": entra.issuer, "other_issuers": entra.first_issuer}
        from_preset(admin, "entra", entra.directory, CLIENT, client_secret=SECRET, enabled="on", **ours)
        yield entra


@pytest.fixture
def okta(admin, ann):
    with Okta().running() as okta:
        from_preset(admin, "okta", okta.issuer, CLIENT, client_secret=SECRET, enabled="on")
        yield okta


def through_provider(client, start):
    returned = requests.get(client.get(start).url, allow_redirects=False).headers["Location"]
    return unescape(client.get(returned, follow=True).text)


@pytest.fixture
def sign_in(world):
    def sign_in():
        client = Client()
        sign_in.page = through_provider(client, f"/t/{world.slug}/oidc")
        return signed_in_as(client)

    return sign_in


def test_entra_proves_an_address_in_its_own_way(entra, ann, admin, sign_in):
    admin.submit("/admin/sign-on", allowed_domains="example.com")
    entra.has_optional_claims = False
    assert sign_in() is None

    entra.has_optional_claims = True

    assert sign_in() == (ann, PLAIN)


def test_groups_that_do_not_fit_a_token_are_looked_up(entra, ann, sign_in):
    entra.groups = [*MANY, FINANCE]
    assert sign_in() == (ann, WITH_FINANCE)
    assert tuple(Api(entra.access_token("2.0")).get("/me")["roles"]) == WITH_FINANCE

    entra.groups = MANY

    assert sign_in() == (ann, PLAIN)


@pytest.mark.parametrize("fault", ["outage", "no scope", "mapped by name"])
def test_roles_stay_and_it_is_said_when_groups_cannot_be_told(world, entra, ann, admin, sign_in, fault):
    entra.groups = [FINANCE]
    sign_in()
    entra.groups = [*MANY, FINANCE]
    if fault == "outage":
        entra.fail("skiptoken=200", 503)
    elif fault == "no scope":
        admin.submit("/admin/sign-on", scopes="openid profile email")
    else:
        world.admin.post("/group-mappings", group="Finance", role="finance")

    assert sign_in() == (ann, WITH_FINANCE)
    assert "Your groups could not be read" in sign_in.page
    assert ChangeEvent.objects.filter(action="user.groups_unknown", target_id=ann).exists()


def test_entras_access_tokens_of_both_versions_pass_and_its_id_tokens_do_not(entra, ann, admin, sign_in):
    api = str(uuid4())
    sign_in()
    assert [Api(entra.access_token(version)).get("/me")["id"] for version in ("1.0", "2.0")] == [ann, ann]
    Api(entra.access_token("2.0", api)).get("/me", expect=401)

    admin.submit("/admin/sign-on", other_audiences=api)

    assert Api(entra.access_token("2.0", api)).get("/me")["id"] == ann
    for application in (CLIENT, api):
        assert "ID token" in Api(entra.id_token(application)).get("/me", expect=401)["detail"]
    entra.directory = str(uuid4())
    Api(entra.access_token("2.0")).get("/me", expect=401)


def test_people_stay_linked_when_the_subject_claim_changes(entra, ann, admin, sign_in):
    admin.submit("/admin/sign-on", subject_claim="sub")
    sign_in()
    admin.submit("/admin/sign-on", subject_claim="oid")
    entra.email = "renamed@example.com"
    assert sign_in() == (ann, PLAIN)

    admin.submit("/admin/sign-on", subject_claim="sub")
    entra.email = "ann@example.com"

    assert sign_in() == (ann, PLAIN)


def test_a_save_that_leaves_out_the_token_settings_keeps_them_for_the_same_issuer(world, entra):
    def saved(issuer, expect=None, **more):
        return world.admin.put(
            "/identity-provider", expect, name="M", issuer=issuer, client_id=CLIENT, **more
        )

    assert saved(entra.issuer)["subject_claim"] == "oid"
    saved(entra.issuer, 400, other_issuers=["https://accounts.google.com"])
    saved(entra.issuer, 400, token_scopes='a", error="b')
    assert saved(f"{entra.url}/other")["other_issuers"] == []


def test_oktas_access_token_is_for_the_person_who_signed_in(okta, ann, sign_in, settings):
    audience = f"{settings.PUBLIC_URL}/mcp"
    okta.groups = [FINANCE]

    assert sign_in() == (ann, WITH_FINANCE)
    assert Api(okta.access_token(audience)).get("/me")["id"] == ann
    # A program's own token has no `uid`, whatever it is called.
    Api(okta.access_token(audience, sub=okta.person)).get("/me", expect=401)
    Api(okta.access_token(audience, sub=okta.person, uid="another")).get("/me", expect=401)


def test_someone_who_was_provisioned_needs_no_sign_in_before_a_token(world, okta, settings):
    bo = Scim(world.admin).user("bo", externalId=okta.person)

    assert Api(okta.access_token(f"{settings.PUBLIC_URL}/mcp")).get("/me")["id"] == bo


def test_a_test_sign_in_shows_what_would_follow_and_changes_nothing(world, entra, ann, admin):
    admin.submit("/admin/sign-on", enabled="")
    entra.groups, entra.email = [MANY[0], FINANCE], "new@example.com"
    changes = ChangeEvent.objects.count()

    page = through_provider(admin.client, "/admin/sign-on/test")

    assert all(text in page for text in ("A new user", ">finance<", entra.person, "xms_edov", MANY[0]))
    assert (ChangeEvent.objects.count(), ProviderIdentity.objects.count()) == (changes, 0)
    assert not User.objects.filter(email=entra.email)
    assert signed_in_as(admin.client)[0] == world.admin.id
    admin.read("/admin/sign-on/test/result", 302)
    # Switched off, it signs nobody in, not even for an admin.
    through_provider(admin.client, f"/t/{world.slug}/oidc")
    assert signed_in_as(admin.client)[0] == world.admin.id
    Visitor(world.key("ann")).read("/admin/sign-on/test", 403)


def test_a_test_sign_in_says_what_is_wrong(entra, admin):
    entra.has_optional_claims = False
    admin.submit("/admin/sign-on", create_users="")
    page = through_provider(admin.client, "/admin/sign-on/test")
    assert "You have no account here" in page and "optional claims email and xms_edov" in page

    admin.submit("/admin/sign-on", client_secret="mistyped")

    assert "invalid_client" in through_provider(admin.client, "/admin/sign-on/test")


def test_a_test_sign_in_shows_an_admin_that_they_would_lose_the_role(world, entra, ann, admin, sign_in):
    world.admin.post("/group-mappings", group=MANY[0], role="admin")
    entra.groups = [MANY[0]]
    sign_in()
    visitor, entra.groups = Visitor(world.key("ann")), [FINANCE]

    page = through_provider(visitor.client, "/admin/sign-on/test")

    assert "An existing user" in page and ">finance<" in page
    assert "admin" in signed_in_as(visitor.client)[1]


@pytest.mark.parametrize(
    ("kind", "where", "issuer"),
    [
        ("entra", FINANCE.upper(), f"https://login.microsoftonline.com/{FINANCE}/v2.0"),
        ("okta", "https://acme-admin.okta.com/admin/dashboard", "https://acme.okta.com"),
        ("okta", "acme.okta.com/oauth2/default/v1/authorize", "https://acme.okta.com/oauth2/default"),
        ("google", "ann@example.com", "https://accounts.google.com"),
        ("keycloak", "id.example.com/auth/realms/acme/account/", "https://id.example.com/auth/realms/acme"),
    ],
)
def test_a_preset_takes_what_people_paste_and_starts_switched_off(world, admin, kind, where, issuer):
    from_preset(admin, kind, where, CLIENT)

    saved = world.admin.get("/identity-provider")
    assert (saved["issuer"], saved["client_id"], saved["enabled"]) == (issuer, CLIENT, False)


@pytest.mark.parametrize(
    ("kind", "where"), [("entra", "common"), ("keycloak", "id.example.com"), ("okta", "[")]
)
def test_a_preset_refuses_what_names_no_organisation(kind, where):
    with pytest.raises(Invalid):
        preset_settings(kind, where=where, client_id=CLIENT, mcp_url="")
