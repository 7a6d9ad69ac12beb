"""Entra ID and Okta on loopback, with the claims that their documentation lists and no friendlier ones."""

import hashlib
import time
from urllib.parse import urlencode
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.sync.standins.server import Reply, StandIn, route

CLIENT, SECRET = "6e74172b-be56-4843-9ff4-e66a39bb12e3", "the secret"
_KEY = rsa.generate_private_key(65537, 2048)
_PUBLISHED = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(_KEY.public_key(), as_dict=True) | {"kid": "1"}]}


def signed(**claims):
    now = int(time.time())
    return jwt.encode({"iat": now, "exp": now + 3600} | claims, _KEY, "RS256", {"kid": "1"})


class _Provider(StandIn):
    """One person is signed in at it."""

    def __init__(self):
        super().__init__()
        self.directory, self.person, self.email = str(uuid4()), str(uuid4()), "ann@example.com"
        self.groups, self.scopes = [], []

    def described(self, issuer, user_info):
        endpoints = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        urls = {name: f"{self.url}/{path}" for name, path in endpoints.items()}
        return Reply(urls | {"issuer": issuer, "userinfo_endpoint": self.url + user_info})

    def authorized(self, request):
        self.scopes = request.query["scope"].split()
        answer = urlencode({"code": "code", "state": request.query["state"]})
        return Reply(status=302, headers={"Location": f"{request.query['redirect_uri']}?{answer}"})

    def issued(self, request, access_token):
        json = {"Content-Type": "application/json"}
        if request.form["client_secret"] != SECRET:
            return Reply({"error": "invalid_client"}, status=401, headers=json)
        return Reply({"access_token": access_token, "id_token": self.id_token()}, headers=json)


class Entra(_Provider):
    MOST_GROUPS = 200
    has_optional_claims = True

    @property
    def issuer(self):
        return f"{self.url}/{self.directory}/v2.0"

    @property
    def first_issuer(self):
        return f"{self.url}/sts/{self.directory}/"

    def _sub(self, application):
        return hashlib.sha256(f"{self.person} {application}".encode()).hexdigest()[:43]

    def _claims(self, application):
        claims = {"sub": self._sub(application), "oid": self.person, "tid": self.directory, "name": "Ann Lee"}
        if len(self.groups) > self.MOST_GROUPS:
            sources = {"src1": {"endpoint": f"{self.url}/retired/users/{self.person}/getMemberObjects"}}
            return claims | {"_claim_names": {"groups": "src1"}, "_claim_sources": sources}
        return claims | ({"groups": self.groups} if self.groups else {})

    def id_token(self, application=CLIENT):
        optional = {"xms_edov": True} if self.has_optional_claims else {}
        names = {"email": self.email, "preferred_username": self.email}
        return signed(
            iss=self.issuer, aud=application, ver="2.0", **self._claims(application), **names, **optional
        )

    def access_token(self, version, application=CLIENT):
        by_version = {
            "1.0": {"iss": self.first_issuer, "aud": f"api://{application}", "upn": self.email},
            "2.0": {"iss": self.issuer, "aud": application, "preferred_username": self.email},
        }
        return signed(ver=version, scp="access_as_user", **self._claims(application), **by_version[version])

    @route(r"/(sts/)?[\w-]+(?:/v2.0)?/.well-known/openid-configuration")
    def discovery(self, request, is_first):
        return self.described(self.first_issuer if is_first else self.issuer, "/oidc/userinfo")

    @route("/keys")
    def keys(self, request):
        return Reply(_PUBLISHED)

    @route("/authorize")
    def authorize(self, request):
        return self.authorized(request)

    @route("/token")
    def token(self, request):
        return self.issued(request, "only-graph-reads-this")

    @route("/oidc/userinfo")
    def user_info(self, request):
        return Reply({"sub": self._sub(CLIENT), "name": "Ann Lee", "email": self.email})

    @route("/v1.0/me/transitiveMemberOf")
    def memberships(self, request):
        if (
            "User.Read" not in self.scopes
            or request.headers["Authorization"] != "Bearer only-graph-reads-this"
        ):
            return Reply({"error": {"code": "Authorization_RequestDenied"}}, status=403)
        start = int(request.query.get("$skiptoken", 0))
        page = {"value": [{"id": group} for group in self.groups[start : start + 100]]}
        if self.groups[start + 100 :]:
            page["@odata.nextLink"] = f"{self.url}{request.path}?$skiptoken={start + 100}"
        return Reply(page)


class Okta(_Provider):
    """A custom authorization server."""

    @property
    def issuer(self):
        return f"{self.url}/oauth2/{self.directory}"

    def id_token(self):
        return signed(iss=self.issuer, aud=CLIENT, sub=self.person, email=self.email, at_hash="x")

    def access_token(self, audience, **claims):
        person = {"sub": self.email, "uid": self.person}
        return signed(iss=self.issuer, aud=audience, cid=CLIENT, scp=["openid"], **claims or person)

    @route(r"/oauth2/[\w-]+/.well-known/openid-configuration")
    def discovery(self, request):
        return self.described(self.issuer, "/userinfo")

    @route("/keys")
    def keys(self, request):
        return Reply(_PUBLISHED)

    @route("/authorize")
    def authorize(self, request):
        return self.authorized(request)

    @route("/token")
    def token(self, request):
        return self.issued(request, self.access_token("api://default"))

    @route("/userinfo")
    def user_info(self, request):
        return Reply({"sub": self.person, "email": self.email, "email_verified": True, "groups": self.groups})
