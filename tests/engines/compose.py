"""Reads docker-compose.yml with Docker Compose itself, which needs no Docker engine for that."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMPOSE_FILE = ROOT / "docker-compose.yml"


def make_env(folder):
    subprocess.run([sys.executable, ROOT / "deploy/make_env.py"], cwd=folder, check=True, capture_output=True)


def compose_config(folder):
    from deploy.services.downloads import conda_program

    options = ["--file", COMPOSE_FILE, "--project-directory", folder]
    command = [conda_program("docker-compose"), *options, "config", "--format", "json"]
    return json.loads(subprocess.run(command, env={}, check=True, capture_output=True, text=True).stdout)
