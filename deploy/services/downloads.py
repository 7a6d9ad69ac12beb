"""Fetches the servers' programs into the cache folder, once."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

ELASTICSEARCH_VERSION = os.environ.get("SERVICES_ELASTICSEARCH", "8.19.21")
NEO4J_VERSION = "5.26.30"
KEYCLOAK_VERSION = "26.4.0"
LLAMA_PACKAGES = ("llama.cpp=9222=cpu*",)
CONDA_PACKAGES = ("postgresql=18", "redis-server=8", "minio-server", "docker-compose")
TYPE_PACKAGES = ("@microsoft/microsoft-graph-types@2.43.1", "confluence.js@3.2.0", "typescript@5.9")
DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"

IS_ROOT = os.geteuid() == 0
# Servers refuse to run as root, and the user that they run as instead cannot enter root's home.
DEFAULT_CACHE = Path("/var/cache/knowgate-services") if IS_ROOT else Path.home() / ".cache/knowgate/services"
CACHE = Path(os.environ.get("SERVICES_DIR", DEFAULT_CACHE)).resolve()


class ServicesError(Exception):
    pass


def require(*alternatives: str) -> str:
    for name in alternatives:
        if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            return path
    raise ServicesError(f"Install {' or '.join(alternatives)}, and put it on PATH.")


def java_home() -> Path:
    home = Path(os.environ.get("JAVA_HOME") or Path(require("javac")).resolve().parents[1])
    needed = 17 if ELASTICSEARCH_VERSION.startswith("8.") else 21
    version = re.search(r'JAVA_VERSION="(\d+)', (home / "release").read_text())
    if not version or int(version[1]) < needed:
        raise ServicesError(f"Set JAVA_HOME to a JDK of version {needed} or later.")
    return home


def conda_program(name: str, environment: str = "conda", packages: Sequence[str] = CONDA_PACKAGES) -> Path:
    prefix = CACHE / environment
    stamp, wanted = prefix / "packages.txt", " ".join(packages)
    if not stamp.exists() or stamp.read_text() != wanted:
        installer = require("micromamba", "mamba", "conda")
        shutil.rmtree(prefix, ignore_errors=True)
        _fetch(wanted, installer, "create", "-qy", "-p", str(prefix), "-c", "conda-forge", *packages)
        stamp.write_text(wanted)
    return prefix / "bin" / name


def gguf_model(name: str) -> Path:
    """A model from Hugging Face, in llama.cpp's format."""
    path = CACHE / "gguf" / f"{name.rpartition('/')[2]}.gguf"
    if not path.exists():
        with _scratch() as scratch:
            converter = str(Path(__file__).with_name("to_gguf.py"))
            _fetch(name, sys.executable, "-P", converter, name, f"{scratch}/model.gguf")
            path.parent.mkdir(exist_ok=True)
            Path(scratch, "model.gguf").rename(path)
    return path


def keycloak_archive() -> Path:
    archive = CACHE / f"keycloak-quarkus-dist-{KEYCLOAK_VERSION}.tar.gz"
    if not archive.exists():
        artifact = f"org.keycloak:keycloak-quarkus-dist:{KEYCLOAK_VERSION}:tar.gz"
        with _scratch() as scratch:
            _maven(archive.name, "copy", f"-Dartifact={artifact}", f"-DoutputDirectory={scratch}")
            Path(scratch, archive.name).rename(archive)
    return archive


def elasticsearch_home() -> Path:
    """Elastic's smallest distribution: search, kNN and security, with no bundled Java."""
    home = CACHE / f"elasticsearch-{ELASTICSEARCH_VERSION}"
    if not home.exists():
        artifact = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{ELASTICSEARCH_VERSION}:zip"
        with _scratch() as scratch:
            _maven(home.name, "copy", f"-Dartifact={artifact}", f"-DoutputDirectory={scratch}")
            with zipfile.ZipFile(Path(scratch, f"{home.name}.zip")) as archive:
                archive.extractall(scratch)
            for script in Path(scratch, home.name, "bin").iterdir():
                script.chmod(0o755)
            _add_email_analysis(Path(scratch, home.name), Path(scratch, "classes"))
            Path(scratch, home.name).rename(home)
    return home


def _add_email_analysis(home: Path, classes: Path) -> None:
    plugin, tools = home / "plugins/email-analysis", java_home() / "bin"
    plugin.mkdir(parents=True)
    source = Path(__file__).with_name("EmailAnalysis.java")
    _run("compile a plugin", tools / "javac", "-proc:none", "-cp", f"{home}/lib/*", "-d", classes, source)
    _run("pack a plugin", tools / "jar", "cf", plugin / "plugin.jar", "-C", classes, ".")
    (plugin / "plugin-descriptor.properties").write_text(
        "name=email-analysis\ndescription=Lets API keys be stored\nversion=1\njava.version=17\n"
        f"classname=knowgate.EmailAnalysis\nelasticsearch.version={ELASTICSEARCH_VERSION}\n"
    )


def neo4j_jars() -> Path:
    jars = CACHE / f"neo4j-{NEO4J_VERSION}"
    if not jars.exists():
        with _scratch() as scratch:
            _maven(
                jars.name,
                "copy-dependencies",
                f"--file={Path(__file__).with_name('pom.xml')}",
                f"-Dneo4j.version={NEO4J_VERSION}",
                "-DincludeScope=runtime",
                f"-DoutputDirectory={scratch}/jars",
            )
            Path(scratch, "jars").rename(jars)
    return jars


def published_types() -> Path:
    """What the stand-ins for SharePoint and Confluence are checked against."""
    modules = CACHE / "types" / re.sub(r"\W+", "-", "".join(TYPE_PACKAGES)) / "node_modules"
    if not modules.exists():
        with _scratch() as scratch:
            quietly = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
            _fetch("API types", require("npm"), "install", *quietly, "--prefix", scratch, *TYPE_PACKAGES)
            modules.parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, "node_modules").rename(modules)
    return modules


def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Downloads are moved into place when whole, so an interrupted one is simply repeated."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE)


def _maven(what: str, goal: str, *options: str) -> None:
    _fetch(what, require("mvn"), "--quiet", "--batch-mode", f"{DEPENDENCY_PLUGIN}:{goal}", *options)


def _fetch(what: str, *command: str) -> None:
    print(f"Fetching {what}", flush=True)
    _run(f"fetch {what}", *command)


def _run(purpose: str, *command: str | Path) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    result = subprocess.run(command, cwd=CACHE, capture_output=True, text=True)
    if result.returncode:
        raise ServicesError(f"Could not {purpose}:\n{result.stdout}{result.stderr}")
