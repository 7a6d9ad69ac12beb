"""Jinja for prompts. Its sandbox keeps a template from the server's objects; this also bounds its work."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from accounts.errors import Invalid

MAX_OUTPUT = 200_000
MAX_LOOP_STEPS = 10_000

_FILTERS = {"capitalize", "default", "first", "last", "length", "lower", "sort", "title", "trim", "upper"}
_ALLOWED = (
    *(
        nodes.Output,
        nodes.Literal,
        nodes.Name,
        nodes.Getattr,
        nodes.Getitem,
        nodes.Slice,
        nodes.Pair,
        nodes.Keyword,
    ),
    *(
        nodes.If,
        nodes.For,
        nodes.CondExpr,
        nodes.Compare,
        nodes.Operand,
        nodes.And,
        nodes.Or,
        nodes.Not,
        nodes.Neg,
    ),
    *(nodes.Filter, nodes.Test),
)
_STEPS = "loop steps"  # no template can spell this name


def _join(values: Iterable[Any], separator: str = "") -> str:
    items = [str(value) for value in values]
    if len(items) * len(separator) + sum(map(len, items)) > MAX_OUTPUT:
        raise ValueError(f"it is longer than {MAX_OUTPUT:,} characters")
    return separator.join(items)


@pass_context
def _counted(context: Context, values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if next(context[_STEPS], None) is None:
            raise ValueError(f"its loops take more than {MAX_LOOP_STEPS:,} steps")
        yield value


class Named(dict[str, str]):
    """Prints as its name, and is false without one."""

    def __str__(self) -> str:
        return self["name"]

    def __bool__(self) -> bool:
        return bool(self["name"])


class _Missing(StrictUndefined):
    """An error when it is printed, and false in an `if`."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Variables are JSON, so `order.items` means a key and never a method."""
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            return obj[argument]
        except (TypeError, LookupError):
            if isinstance(obj, LoopContext):
                return super().getattr(obj, argument)
            return self.undefined(obj=obj, name=argument)


_environment = _Environment(undefined=_Missing, trim_blocks=True, lstrip_blocks=True)
_environment.globals.clear()
_environment.filters = {name: _environment.filters[name] for name in _FILTERS} | {
    "join": _join,
    "counted": _counted,
}


def parsed(body: str) -> nodes.Template:
    return _environment.parse(body)


@lru_cache(maxsize=256)
def compiled(body: str) -> Template:
    try:
        tree = parsed(body)
        for node in list(tree.find_all(nodes.Node)):
            if not isinstance(node, _ALLOWED) or (isinstance(node, nodes.For) and node.recursive):
                raise TemplateSyntaxError("only variables, filters, if and for are allowed", node.lineno or 1)
            if isinstance(node, nodes.Filter) and node.name not in _environment.filters:
                raise TemplateSyntaxError(f"the filters are join, {', '.join(sorted(_FILTERS))}", node.lineno)
            if isinstance(node, nodes.For):
                node.iter = nodes.Filter(node.iter, "counted", [], [], None, None, lineno=node.lineno)
        tree.set_environment(_environment)
        return _environment.from_string(tree)
    except TemplateSyntaxError as error:
        raise Invalid(f"body, line {error.lineno}: {error.message}", code="invalid_template") from None
    except (RecursionError, SyntaxError, MemoryError):
        raise Invalid("body: the template is nested too deeply.", code="invalid_template") from None


def render(body: str, variables: Mapping[str, Any]) -> str:
    template, pieces, length = compiled(body), [], 0
    try:
        for piece in template.generate({**variables, _STEPS: iter(range(MAX_LOOP_STEPS))}):
            pieces.append(piece)
            if (length := length + len(piece)) > MAX_OUTPUT:
                raise ValueError(f"it is longer than {MAX_OUTPUT:,} characters")
    except Exception as error:  # A filter raises whatever suits the value that it was given.
        raise Invalid(f"The template could not be filled in: {error}.", code="template_failed") from None
    return "".join(pieces).strip()
