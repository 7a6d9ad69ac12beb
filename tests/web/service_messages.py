"""Finds, in the source, the sentences that a service can show to a person."""

import ast
import re
from pathlib import Path

from knowgate.web.service_words import sentences

ROOT = Path(__file__).parents[2]
PACKAGES = ("accounts", "knowledge", "memory", "context", "inference/chat.py", "platform/knowgate/insights")
PACKAGES += tuple(f"platform/knowgate/operations/{name}.py" for name in ("erasure", "export", "retention"))
PACKAGES += ("platform/knowgate/web",)
# What these say goes to a language model, or only to the server's log.
UNSEEN = re.compile(r"/migrations/|^knowledge/index/|^knowledge/graph/neo4j")
NOT_SHOWN = re.compile(r"(Field|logger\.\w+|re\.\w+|_|gettext\w*|[np]gettext\w*|RetryLater)$")
ERRORS = re.compile(
    r"(Invalid|Forbidden|Conflict|NotFound|TooLarge|Unauthenticated|\w*Unavailable|\w*Error)$"
)
OTHER_SENTENCES = re.compile(r"(?:^|(?<=\. ))\{\} (?=[A-Z])|(?<=\.)\{\}$")
SENTENCE = re.compile(r"\s*(?:[A-Z][a-zA-Z]*,? |\{\}:? ).*\S[ ,].*\.(?: \{\})?\s*", re.DOTALL)


def _template(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _messages(node, in_error=False):
    """Whatever an error is given, and any other text that is written as a sentence."""
    if (text := _template(node)) is not None:
        if SENTENCE.fullmatch(text) or (in_error and re.search(r"[a-z] +[a-z{]|\} [a-z]", text)):
            yield text
        return
    if isinstance(node, ast.Expr) and _template(node.value) is not None:
        return
    if isinstance(node, ast.Assign) and re.search(
        "PROMPT|INSTRUCTION|TEMPLATES|_BASE|_RULE|_NOTICES", ast.unparse(node.targets[0])
    ):
        return
    if isinstance(node, ast.Call):
        called = ast.unparse(node.func)
        if NOT_SHOWN.fullmatch(called):
            return
        if called == "NotFound" and _template(node.args[0]):
            yield _template(node.args[0])
        in_error = in_error or bool(ERRORS.fullmatch(called))
    for child in ast.iter_child_nodes(node):
        yield from _messages(child, in_error or isinstance(node, ast.Raise))


def service_sentences():
    """Each sentence, with `{}` for what is filled in, and the file that has it."""
    paths = [p for name in PACKAGES for p in sorted(ROOT.glob(name if "." in name else f"{name}/**/*.py"))]
    return {
        sentence: name
        for path in paths
        if not UNSEEN.search(name := path.relative_to(ROOT).as_posix())
        for message in _messages(ast.parse(path.read_text()))
        for whole in sentences(OTHER_SENTENCES.sub("", message))
        # A form shows what follows `field: ` beside that field.
        for sentence in {whole, re.sub("^[a-z_]+[:,] ", "", whole)}
        if re.search("[a-z]{2}", sentence)
    }
