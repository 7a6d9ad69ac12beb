import ast
import re
from pathlib import Path

import polib
import pytest
from django.utils import translation
from django.utils.translation.template import templatize

import knowgate.web
from knowgate.web.service_words import translated, wordings
from tests.web.service_messages import service_sentences
from tests.web.visitor import Visitor

WEB = Path(knowgate.web.__file__).parent
CATALOGUE = WEB / "locale/zh_Hans/LC_MESSAGES/django.po"
CALL = re.compile(r"""\b(?:_|n?gettext|gettext_lazy)\(\s*u?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""")


def texts_in_use():
    """Python is parsed, because a long text is written as several strings."""
    for path in sorted(WEB.rglob("*.py")):
        for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
            if re.fullmatch(r"_|n?gettext(_lazy|_noop)?", ast.unparse(call.func)) and isinstance(
                call.args[0], ast.Constant
            ):
                yield call.args[0].value
    for path in sorted([*WEB.rglob("*.html"), *WEB.rglob("*.txt")]):
        yield from map(ast.literal_eval, CALL.findall(templatize(path.read_text())))


def test_every_text_is_translated_and_compiled():
    used = set(texts_in_use())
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
    assert "已有文档集名为" in Visitor(world.admin, "zh").submit("/collections/new", 400, name="handbook")


def test_every_sentence_of_the_services_is_translated():
    """Add what is missing to locale/zh_Hans/services.yaml."""
    said, known = service_sentences(), wordings("zh-hans")

    assert len(said) > 450
    assert {sentence: path for sentence, path in said.items() if sentence not in known} == {}
    for english, chinese in known.items():
        assert re.search("[\u4e00-\u9fff]", chinese.format(*"x" * english.count("{}"))), english


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("No user is called 'Dr. No'.", "没有名为 'Dr. No' 的用户。"),
        ("No role is called 'admin'.", "没有名为 'admin' 的角色。"),
        (
            "Nothing was imported. Row 3: It has no answer. Row 4: It has no question.",
            "没有导入任何内容。第 3 行：缺少答案。第 4 行：缺少问题。",
        ),
        ("email: Field required; name: must not be blank", "email：此项必填；name：不能为空。"),
        ("Left out of the text: hidden text, hidden slides.", "未收入文本的内容：隐藏文字、隐藏的幻灯片。"),
        ("Out of cheese. Nothing was removed.", "Out of cheese. 没有移除任何内容。"),
        ("已是中文。{0}", "已是中文。{0}"),
    ],
)
def test_a_message_is_translated_by_sentence_and_keeps_the_names_in_it(english, chinese):
    with translation.override("zh-hans"):
        assert translated(english) == chinese
    assert translated(english) == english
