import time

import pytest

from knowgate.http import access_tokens
from tests.adapters.fake_provider import AUDIENCE, new_key
from tests.world import Api


@pytest.fixture(autouse=True)
def ana(world):
    return world.user("ana", email="ana@example.com")


def status(token):
    return Api(token).send("get", "/me").status_code


def test_a_token_acts_as_its_person_and_makes_no_keys(provider):
    api = Api(provider.token("ana", aud=["other", AUDIENCE], nbf=int(time.time()) + 5))

    assert api.get("/me")["username"] == "ana"
    api.post("/keys", expect=403)
    assert api.acting_for("root").get("/me", expect=403)["code"] == "cannot_delegate"
    assert Api(provider.token("ana", email="renamed@example.com")).get("/me")["username"] == "ana"
    assert provider.fetches == 1


def test_a_token_that_fails_any_check_is_refused(provider):
    now = int(time.time())
    faults = {
        "another issuer": {"iss": f"{provider.issuer}/other"},
        "no issuer": {"iss": None},
        "another audience": {"aud": "console"},
        "no audience": {"aud": None},
        "expired": {"exp": now - 1},
        "no expiry": {"exp": None},
        "an expiry that is no number": {"exp": "soon"},
        "not yet valid": {"nbf": now + 600},
        "no subject": {"sub": None},
        "another signer": {"key": new_key()},
        "an unknown key": {"kid": "other", "key": new_key()},
        "unsigned": {"algorithm": "none"},
        "a symmetric signature": {"algorithm": "HS256", "key": "k" * 32},
        "an ID token": {"at_hash": "abc"},
        "an unverified address": {"email_verified": False},
        "nobody's address": {"email": "stranger@example.com"},
        "text that cannot be stored": {"name": "\x00"},
    }

    assert {
        fault: status(provider.token("ana", **claims)) for fault, claims in faults.items()
    } == dict.fromkeys(faults, 401)
    assert status("a.b.c") == status("..") == status("é.é.é") == 401
    assert status(provider.token("ana")) == 200
    assert provider.fetches == 1


def test_an_id_token_is_refused_where_the_audience_is_the_clients_id(world, provider):
    provider.register(world, client_id=AUDIENCE)

    assert "ID token" in Api(provider.token("ana", nonce="n")).get("/me", expect=401)["detail"]
    provider.register(world, other_audiences=["the-id-of-the-api"])
    assert "ID token" in Api(provider.token("ana", aud="the-id-of-the-api")).get("/me", expect=401)["detail"]
    provider.register(world, client_id=AUDIENCE)
    for mark in ({"scope": "openid"}, {"scp": ["read"]}, {"typed": "at+JWT"}):
        assert status(provider.token("ana", **mark)) == 200


def test_tokens_stop_when_the_person_or_the_provider_is_turned_off(world, new_world, provider, ana):
    token, path = provider.token("ana"), f"/users/{ana.id}"
    for settings in ({"enabled": False}, {"audience": ""}):
        provider.register(world, **settings)
        assert status(token) == status(provider.token("ana", aud="")) == 401
    provider.register(world)
    assert status(token) == 200

    world.admin.patch(path, is_active=False)
    assert status(token) == 401

    world.admin.patch(path, is_active=True)
    provider.register(new_world())
    assert "Several tenants" in Api(token).get("/me", expect=401)["detail"]


def test_mapped_groups_give_roles_and_an_older_token_does_not_bring_them_back(world, provider):
    world.role("hr")
    world.admin.post("/group-mappings", group="People Team", role="hr")
    older = Api(provider.token("ana", groups=["People Team", "admin"], iat=int(time.time()) - 100))

    assert older.get("/me")["roles"] == ["everyone", "hr"]
    assert Api(provider.token("ana")).get("/me")["roles"] == ["everyone", "hr"]
    assert Api(provider.token("ana", groups=[])).get("/me")["roles"] == ["everyone"]
    assert older.get("/me")["roles"] == ["everyone"]


def test_keys_are_followed_through_a_rotation_and_an_outage(provider, monkeypatch):
    first = provider.token("ana")
    assert status(first) == 200
    monkeypatch.setattr(access_tokens, "RETRY_SECONDS", 0)

    provider.keys = {"second": new_key()}
    second = provider.token("ana", kid="second")
    assert (status(second), status(first)) == (200, 401)

    provider.is_down = True
    monkeypatch.setattr(access_tokens, "REFRESH_SECONDS", 0)
    assert status(second) == 200
    monkeypatch.setattr(access_tokens, "STALE_SECONDS", 0)
    assert status(second) == 503


def test_keys_are_not_taken_from_another_issuers_document(provider):
    provider.declared_issuer = f"{provider.issuer}/other"

    assert status(provider.token("ana")) == 503


def test_only_admins_set_up_the_provider_and_its_secret_is_never_shown(world, provider, ana):
    provider.register(world, client_secret="hush")
    world.admin.post("/group-mappings", group="Root Users", role="admin")

    assert "hush" not in str(world.admin.get("/identity-provider"))
    assert world.admin.get("/group-mappings")["results"] == [{"group": "Root Users", "role": "admin"}]
    for path in ("/identity-provider", "/group-mappings?group=Root+Users&role=admin"):
        ana.get(path.partition("?")[0], expect=403)
        ana.delete(path, expect=403)
        world.admin.delete(path)
        world.admin.delete(path, expect=404)
