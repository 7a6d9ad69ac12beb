"""Trying a template when it is saved, so that a mistake in it does not surface in everybody's questions."""

from typing import Any

from jinja2 import nodes

from accounts.errors import Invalid
from context.prompts.sandbox import Named, compiled, parsed, render
from inference.tokens import count_tokens

# For the fixed rules, a short question and the start of one passage.
LEAST_ROOM = 150

_USER = Named(name="A. N. Employee", username="employee")
_PROJECT = Named(name="A project", phase="pilot", objective="An objective")
_SERVER_SETS: dict[str, Any] = {
    "user": _USER,
    "roles": ["everyone", "staff"],
    "date": "2027-01-31",
    "project": _PROJECT,
    "intent": "general",
}
# An agent has no role, and most questions have no project.
_SAMPLES = (_SERVER_SETS, _SERVER_SETS | {"roles": [], "project": Named.fromkeys(_PROJECT, "")})


def _refuse(line: int, problem: str) -> Invalid:
    return Invalid(f"body, line {line}: {problem}.", code="invalid_template")


def _check_attributes(tree: nodes.Template, own: set[str]) -> None:
    """In every branch, also in those that no sample takes."""
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        assert isinstance(node, nodes.Getattr | nodes.Getitem)
        name = getattr(node.node, "name", None) if isinstance(node.node, nodes.Name) else None
        key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
        if name not in _SERVER_SETS or name in own or not isinstance(key, str):
            continue
        if not isinstance(value := _SERVER_SETS[name], dict):
            raise _refuse(node.lineno, f"{name!r} has no parts, so {key!r} is none of them")
        if key not in value:
            raise _refuse(node.lineno, f"{name!r} has no part {key!r}, only {', '.join(map(repr, value))}")


def template_check(body: str, *, stands_alone: bool) -> int:
    """Returns its size in tokens. One that `stands_alone` is used for questions that bring no variables."""
    compiled(body)
    tree = parsed(body)
    names = list(tree.find_all(nodes.Name))
    own = {node.name for node in names if node.ctx == "store"}
    _check_attributes(tree, own)
    callers = [node for node in names if node.name not in {*_SERVER_SETS, *own, "loop"}]
    try:
        return max(count_tokens(render(body, sample)) for sample in _SAMPLES)
    except Invalid as error:
        missing = [node for node in callers if f"{node.name!r} is undefined" in error.detail]
        if not missing:
            raise Invalid(error.detail, code="invalid_template") from None
        if stands_alone:
            node, known = missing[0], ", ".join(map(repr, _SERVER_SETS))
            raise Invalid(
                f"body, line {node.lineno}: {node.name!r} is not among {known}. This template also serves "
                "questions that bring no variables. Test for it with if, or give it a default.",
                code="invalid_template",
            ) from None
        return count_tokens(body)


def check_room(instructions: int, available: int) -> None:
    if available < instructions + LEAST_ROOM:
        raise Invalid(
            f"No question would fit. The instructions, a question and a passage need at least "
            f"{instructions + LEAST_ROOM:,} tokens, and the budget leaves {available:,}.",
            code="budget_too_small",
        )
