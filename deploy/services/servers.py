"""How each server is set up: on loopback, with a password, a small heap and no telemetry."""

import shutil
import signal
from pathlib import Path

import boto3
import botocore.config
import elasticsearch
import neo4j
import psycopg
import redis

from deploy.services import downloads
from deploy.services.directories import OpenLdap, Samba
from deploy.services.downloads import conda_program, java_home
from deploy.services.keycloak import Keycloak
from deploy.services.llama import Chat, Embeddings, Reranker
from deploy.services.process import FIRST_PORT, HOST, Command, Server

# All that Knowgate needs, as docs/scaling.md states it. The tests run with no more.
ELASTICSEARCH_ROLE = {
    "cluster": ["monitor"],
    "indices": [{"names": ["knowgate-*"], "privileges": ["manage", "read", "write"]}],
}


class PostgreSQL(Server):
    name = "postgresql"
    port = FIRST_PORT
    stop_signal = signal.SIGINT  # on SIGTERM it waits for every client to leave

    def prepare(self) -> None:
        options = "-D data -U knowgate --pwfile=password --auth=scram-sha-256 -E UTF8 --no-sync"
        self.run(conda_program("initdb"), *options.split(), "--locale-provider=icu", "--icu-locale=en-US")

    def command(self) -> Command:
        options = f"-D data -h {HOST} -p {self.port} -c unix_socket_directories= -c max_connections=200"
        return [conda_program("postgres"), *options.split()]

    def url(self, database: str = "knowgate") -> str:
        return f"postgresql://knowgate:{self.password}@{HOST}:{self.port}/{database}"

    def probe(self) -> None:
        with psycopg.connect(self.url("postgres"), autocommit=True, connect_timeout=5) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = 'knowgate'").fetchone():
                connection.execute("CREATE DATABASE knowgate")

    def settings(self) -> dict[str, str]:
        return {"KNOWGATE_DATABASE_URL": self.url()}


class Redis(Server):
    name = "redis"
    port = FIRST_PORT + 1

    def prepare(self) -> None:
        self.write("redis.conf", f'bind {HOST}\nport {self.port}\nrequirepass {self.password}\nsave ""\n')

    def command(self) -> Command:
        return [conda_program("redis-server"), "redis.conf"]

    def url(self, database: int = 0) -> str:
        return f"redis://:{self.password}@{HOST}:{self.port}/{database}"

    def probe(self) -> None:
        with redis.Redis.from_url(self.url(), socket_timeout=5) as client:
            client.ping()

    def settings(self) -> dict[str, str]:
        return {"KNOWGATE_BROKER_URL": self.url()}


class Elasticsearch(Server):
    """With TLS and an API key, as in production."""

    name = f"elasticsearch-{downloads.ELASTICSEARCH_VERSION}"
    port = FIRST_PORT + 2
    url = f"https://{HOST}:{port}"

    @property
    def certificate(self) -> Path:
        return self.folder / "config/http.crt"

    def environment(self) -> dict[str, str]:
        return {
            "ES_JAVA_HOME": str(java_home()),
            "ES_PATH_CONF": str(self.folder / "config"),
            "ES_TMPDIR": str(self.folder / "tmp"),
            "ES_JAVA_OPTS": "-Xms768m -Xmx768m",
        }

    def prepare(self) -> None:
        home = downloads.elasticsearch_home()
        shutil.copytree(home / "config", self.folder / "config")
        for name in ("tmp", "logs"):
            (self.folder / name).mkdir()
        # The shipped options log to the installation's folder, which the server's user cannot write to.
        self.write("config/jvm.options", "-XX:+UseG1GC\n-Djava.io.tmpdir=${ES_TMPDIR}\n")
        self.write(
            "config/elasticsearch.yml",
            f"""\
discovery.type: single-node
network.host: {HOST}
http.port: {self.port}
transport.port: {self.port + 1}
path.data: {self.folder}/data
path.logs: {self.folder}/logs
cluster.routing.allocation.disk.threshold_enabled: false
telemetry.metrics.enabled: false
telemetry.tracing.enabled: false
xpack.security.enabled: true
xpack.security.http.ssl.enabled: true
xpack.security.http.ssl.key: http.key
xpack.security.http.ssl.certificate: http.crt
""",
        )
        self.run(
            downloads.require("openssl"),
            *["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650"],
            *["-subj", "/CN=knowgate-tests", "-addext", f"subjectAltName=IP:{HOST}"],
            *["-keyout", "config/http.key", "-out", "config/http.crt"],
        )
        self.run(home / "bin/elasticsearch-users", "useradd", "admin", "-p", self.password, "-r", "superuser")

    def command(self) -> Command:
        return [downloads.elasticsearch_home() / "bin/elasticsearch"]

    def admin_client(self) -> elasticsearch.Elasticsearch:
        return elasticsearch.Elasticsearch(
            self.url, ca_certs=str(self.certificate), basic_auth=("admin", self.password), request_timeout=60
        )

    def probe(self) -> None:
        with self.admin_client() as client:
            client.cluster.health(wait_for_status="yellow", wait_for_no_initializing_shards=True)
            if not (self.folder / "api-key").exists():
                roles = {"knowgate": ELASTICSEARCH_ROLE}
                key = client.security.create_api_key(name="knowgate", role_descriptors=roles)
                self.write("api-key", key["encoded"])

    def settings(self) -> dict[str, str]:
        return {
            "KNOWGATE_ELASTICSEARCH_URL": self.url,
            "KNOWGATE_ELASTICSEARCH_API_KEY": (self.folder / "api-key").read_text(),
            "KNOWGATE_ELASTICSEARCH_CA_FILE": str(self.certificate),
        }


class Neo4j(Server):
    name = "neo4j"
    port = FIRST_PORT + 4

    def prepare(self) -> None:
        self.write(
            "conf/neo4j.conf",
            f"""\
server.bolt.enabled=true
server.bolt.listen_address={HOST}:{self.port}
server.http.enabled=false
server.memory.pagecache.size=128m
db.tx_log.preallocate=false
dbms.security.auth_enabled=true
dbms.usage_report.enabled=false
server.bolt.telemetry.enabled=false
""",
        )

    def command(self) -> Command:
        opened = [
            f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.nio", "java.io", "sun.nio.ch")
        ]
        return [
            java_home() / "bin/java",
            *["-Xmx512m", "-XX:+UseSerialGC", *opened, "-cp", f"{downloads.neo4j_jars()}/*"],
            "org.neo4j.server.CommunityEntryPoint",
            f"--home-dir={self.folder}",
            f"--config-dir={self.folder}/conf",
        ]

    def probe(self) -> None:
        if not (self.folder / "password-set").exists():
            # A new server takes its factory password for this one statement only.
            change = "ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $password"
            self._query("neo4j", "system", change)
            self.write("password-set", "")
        self._query(self.password, "neo4j", "RETURN 1")

    def _query(self, password: str, database: str, query: str) -> None:
        with (
            neo4j.GraphDatabase.driver(
                f"bolt://{HOST}:{self.port}", auth=("neo4j", password), telemetry_disabled=True
            ) as driver,
            driver.session(database=database) as session,
        ):
            session.run(query, password=self.password).consume()

    def settings(self) -> dict[str, str]:
        return {"KNOWGATE_NEO4J_URL": f"bolt://neo4j:{self.password}@{HOST}:{self.port}"}


class ObjectStore(Server):
    """MinIO, which speaks S3."""

    name = "minio"
    port = FIRST_PORT + 5
    url = f"http://{HOST}:{port}"
    bucket = "knowgate"

    def environment(self) -> dict[str, str]:
        return {
            "MINIO_ROOT_USER": "knowgate",
            "MINIO_ROOT_PASSWORD": self.password,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }

    def prepare(self) -> None:
        (self.folder / "data").mkdir()

    def command(self) -> Command:
        return [conda_program("minio"), "server", "--quiet", "--address", f"{HOST}:{self.port}", "data"]

    def probe(self) -> None:
        client = boto3.client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id="knowgate",
            aws_secret_access_key=self.password,
            region_name="us-east-1",
            config=botocore.config.Config(retries={"total_max_attempts": 1}),
        )
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket=self.bucket)

    def settings(self) -> dict[str, str]:
        return {
            "KNOWGATE_S3_BUCKET": self.bucket,
            "KNOWGATE_S3_ENDPOINT_URL": self.url,
            "KNOWGATE_S3_REGION": "us-east-1",
            "KNOWGATE_S3_ACCESS_KEY": "knowgate",
            "KNOWGATE_S3_SECRET_KEY": self.password,
        }


SERVERS: dict[str, Server] = {
    "elasticsearch": Elasticsearch(),
    "neo4j": Neo4j(),
    "openldap": OpenLdap(),
    "postgresql": PostgreSQL(),
    "redis": Redis(),
    "s3": ObjectStore(),
    **({"samba": Samba()} if downloads.IS_ROOT else {}),
}
# These start only when they are named, or by the tests that use them.
ON_REQUEST: dict[str, Server] = {
    server.name: server for server in (Chat(), Embeddings(), Reranker(), Keycloak())
}
