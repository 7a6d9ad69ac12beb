import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def test_every_setting_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "platform/knowgate/settings").glob("*.py"))
    names = set(re.findall(r'env\.\w+\(\s*"(\w+)"', source))

    assert "HOME" in names
    assert {name for name in names if f"KNOWGATE_{name}" not in MANUAL} == set()


def test_every_command_is_documented():
    commands = {path.stem for path in (ROOT / "platform/knowgate/management/commands").glob("[a-z]*.py")}

    assert "serve" in commands
    assert {name for name in commands if f"knowgate {name}" not in MANUAL} == set()


def test_links_between_pages_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    ]

    assert links
    assert [link for link in links if not link.exists()] == []
