import ast
import re
from pathlib import Path

import polib
from django.utils import translation
from django.utils.translation.template import templatize

import knowgate.web
from tests.web.visitor import Visitor

WEB = Path(knowgate.web.__file__).parent
CATALOGUE = WEB / "locale/zh_Hans/LC_MESSAGES/django.po"
CALL = re.compile(r"""\b(?:_|n?gettext|gettext_lazy)\(\s*u?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""")


def test_every_text_is_translated_and_compiled():
    sources = [path.read_text() for path in WEB.rglob("*.py")]
    sources += [templatize(path.read_text()) for path in WEB.rglob("*.html")]
    used = {ast.literal_eval(literal) for source in sources for literal in CALL.findall(source)}
    catalogue = polib.pofile(CATALOGUE)

    assert len(used) > 400
    assert used - {entry.msgid for entry in catalogue.translated_entries()} == set()
    simple = {entry.msgid: entry.msgstr for entry in catalogue if entry.msgstr and not entry.msgctxt}
    with translation.override("zh-hans"):
        assert {text: translation.gettext(text) for text in simple} == simple


def test_the_switch_wins_over_the_browser_and_does_not_stay_on_the_thread(ann):
    visitor = Visitor(ann, "en")

    visitor.post("/language", language="zh-hans")

    assert "邮箱地址" in visitor.read("/account")
    assert translation.get_language() == "en"


def test_a_services_refusal_is_in_the_readers_language(world, handbook):
    assert "该名称已被使用" in Visitor(world.admin, "zh").submit("/collections/new", 400, name="handbook")
