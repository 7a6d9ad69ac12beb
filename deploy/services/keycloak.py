"""Keycloak in development mode, with a database that lasts as long as its process."""

import requests

from deploy.services.downloads import java_home, keycloak_archive, require
from deploy.services.process import FIRST_PORT, HOST, Command, Server


class Keycloak(Server):
    name = "keycloak"
    port = FIRST_PORT + 8
    url = f"http://{HOST}:{port}"

    def environment(self) -> dict[str, str]:
        return {
            "JAVA_HOME": str(java_home()),
            # It lives for a minute, so the optimising compiler would only cost time.
            "JAVA_OPTS": "-Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1",
            "KC_BOOTSTRAP_ADMIN_USERNAME": "admin",
            "KC_BOOTSTRAP_ADMIN_PASSWORD": self.password,
        }

    def prepare(self) -> None:
        # It writes to its own installation.
        self.run(require("tar"), "xf", keycloak_archive(), "--strip-components=1")

    def command(self) -> Command:
        options = f"--db=dev-mem --cache=local --http-host={HOST} --http-port={self.port}"
        return [self.folder / "bin/kc.sh", "start-dev", *options.split()]

    def admin_headers(self) -> dict[str, str]:
        form = {
            "grant_type": "password",
            "client_id": "admin-cli",
            "username": "admin",
            "password": self.password,
        }
        reply = requests.post(f"{self.url}/realms/master/protocol/openid-connect/token", form, timeout=60)
        return {"Authorization": f"Bearer {reply.json()['access_token']}"}

    def probe(self) -> None:
        self.admin_headers()

    def settings(self) -> dict[str, str]:
        return {"KNOWGATE_OIDC_ALLOW_HTTP": "true"}
