"""The preset, the test sign-in, sign-in and access tokens, against a real Keycloak."""

import re
import secrets
from html import unescape

import pytest
import requests
from django.test import Client

from deploy.services.keycloak import Keycloak
from tests.identity.setting_up import from_preset, signed_in_as
from tests.world import Api

pytestmark = pytest.mark.slow

SECRET, PASSWORD = "the secret", "correct horse battery"


def mapper(kind, **config):
    claims = dict.fromkeys(("id.token.claim", "access.token.claim", "userinfo.token.claim"), "true")
    return {
        "name": kind,
        "protocol": "openid-connect",
        "protocolMapper": f"oidc-{kind}-mapper",
        "config": claims | config,
    }


def person(name, **fields):
    profile = {"username": name, "email": f"{name}@example.com", "firstName": name, "lastName": "Lee"}
    return profile | {"enabled": True, "credentials": [{"type": "password", "value": PASSWORD}]} | fields


class Realm:
    """Set up as docs/sign-in.md says."""

    def __init__(self, server, slug):
        self.server, self.name = server, secrets.token_hex(4)
        self.issuer = f"{server.url}/realms/{self.name}"
        groups = mapper("group-membership", **{"claim.name": "groups", "full.path": "true"})
        audience = mapper("audience", **{"included.client.audience": "knowgate"})
        usual = {"secret": SECRET, "directAccessGrantsEnabled": True}
        clients = [
            {
                "clientId": "knowgate",
                "redirectUris": [f"http://testserver/t/{slug}/oidc/callback"],
                "protocolMappers": [groups],
            },
            {"clientId": "assistant", "protocolMappers": [groups, audience]},
            {"clientId": "unrelated"},
        ]
        realm = {
            "realm": self.name,
            "enabled": True,
            "groups": [{"name": "Finance"}, {"name": "Staff"}],
            "clients": [usual | client for client in clients],
            "users": [
                person("ann", emailVerified=True, groups=["Finance", "Staff"]),
                person("bo", emailVerified=False),
            ],
        }
        self.manage("post", "", json=realm)

    def manage(self, method, path, **options):
        url = f"{self.server.url}/admin/realms{path and f'/{self.name}{path}'}"
        reply = requests.request(method, url, headers=self.server.admin_headers(), **options)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def tokens(self, client):
        form = {"grant_type": "password", "scope": "openid", "username": "ann", "password": PASSWORD}
        return requests.post(
            f"{self.issuer}/protocol/openid-connect/token", form, auth=(client, SECRET)
        ).json()

    def sign_in(self, client, start, name):
        page = requests.get(client.get(start).url)
        action = unescape(re.search(r'action="([^"]+)"', page.text)[1])
        # Its cookies are for TLS only, and a browser counts loopback as that.
        form = {"username": name, "password": PASSWORD}
        done = requests.post(action, form, cookies=page.cookies.get_dict(), allow_redirects=False)
        return unescape(client.get(done.headers["Location"], follow=True).text)


def test_keycloak(world, admin):
    world.role("finance")
    world.admin.post("/group-mappings", group="/Finance", role="finance")
    ann = world.user("a.lee", email="ann@example.com").id
    world.user("b.lee", email="bo@example.com")

    with Keycloak().running() as server:
        realm = Realm(server, world.slug)

        def signed_in(name):
            realm.sign_in(client := Client(), f"/t/{world.slug}/oidc", name)
            return signed_in_as(client)

        from_preset(
            admin, "keycloak", f"{realm.issuer}/account", "knowgate", client_secret=SECRET, create_users=""
        )
        trial = realm.sign_in(admin.client, "/admin/sign-on/test", "ann")
        assert all(
            text in trial
            for text in ("An existing user", "a.lee", ">finance<", "/Staff", "In the access token")
        )
        Api(realm.tokens("assistant")["access_token"]).get("/me", expect=401)

        admin.submit("/admin/sign-on", enabled="on")
        assert signed_in("ann") == (ann, ("everyone", "finance"))
        assert signed_in("bo") is None

        tokens = realm.tokens("assistant")
        assert Api(tokens["access_token"]).get("/me")["id"] == ann
        for wrong in (tokens["id_token"], realm.tokens("knowgate")["id_token"]):
            assert "ID token" in Api(wrong).get("/me", expect=401)["detail"]
        for wrong in (tokens["refresh_token"], realm.tokens("unrelated")["access_token"]):
            Api(wrong).get("/me", expect=401)
        described = Client().get("/.well-known/oauth-protected-resource/mcp").json()
        offered = requests.get(
            f"{described['authorization_servers'][0]}/.well-known/openid-configuration"
        ).json()
        assert set(described["scopes_supported"]) <= set(offered["scopes_supported"])

        [user], [group] = (
            realm.manage("get", "/users?username=ann"),
            realm.manage("get", "/groups?search=Finance"),
        )
        realm.manage("delete", f"/users/{user['id']}/groups/{group['id']}")
        assert Api(realm.tokens("assistant")["access_token"]).get("/me")["roles"] == ["everyone"]
