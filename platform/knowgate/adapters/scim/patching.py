"""PATCH, applied to a resource's JSON. The result is then saved as a PUT would be."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from accounts.errors import Invalid
from knowgate.adapters.endpoints import LenientInput
from knowgate.adapters.scim.filters import comparisons, without_core_schema
from knowgate.adapters.scim.protocol import ENTERPRISE, Resource, spelled

MAX_OPERATIONS = 1000

_PATH = re.compile(
    r"(?:(?P<extension>urn:[^\[\s]+):)?(?P<name>[\w$-]+)(?:\[(?P<inner>.+)\])?(?:\.(?P<part>[\w$-]+))?",
    re.IGNORECASE,
)
_MULTI_VALUED = ("members", "emails")


class Operation(LenientInput):
    op: Annotated[Literal["add", "replace", "remove"], BeforeValidator(lambda op: str(op).lower())]
    path: str | None = Field(None, max_length=1000)
    value: Any = None


class Patch(LenientInput):
    Operations: list[Operation] = Field(min_length=1, max_length=MAX_OPERATIONS)


def patch(resource: Resource, operations: list[Operation]) -> Resource:
    for operation in operations:
        if operation.op != "remove" and not operation.given("value"):
            raise Invalid(f"`{operation.op}` needs a value.")
        if operation.path:
            _apply(resource, operation.op, operation.path, operation.value)
        elif operation.op != "remove" and isinstance(operation.value, dict):
            # Entra writes whole paths, such as `name.givenName`, as the keys.
            for path, value in operation.value.items():
                _apply(resource, operation.op, path, value)
        else:
            raise Invalid("Without a path, only an object can be added or replaced.", code="no_target")
    return resource


def _apply(resource: Resource, op: str, path: str, value: Any) -> None:
    target = _PATH.fullmatch(without_core_schema(path.strip()))
    if target is None:
        raise Invalid(
            "A path is not of the form `name`, `name.part` or `name[filter].part`.", code="invalid_path"
        )
    name, part = spelled(target["name"]), target["part"] and spelled(target["part"])
    if target["extension"] and name in ("User", "Group"):
        name = path  # the extension as a whole
    elif target["extension"]:
        resource = _object_at(resource, spelled(target["extension"]))
    elif name == "manager":  # Entra leaves out its extension.
        resource = _object_at(resource, ENTERPRISE)
    if target["inner"]:
        _change_items(resource, op, name, dict(comparisons(target["inner"])), part, value)
    elif part:
        _change(_object_at(resource, name), op, part, value)
    else:
        _change(resource, op, name, value)


def _object_at(holder: Resource, name: str) -> Resource:
    if holder.get(name) is None:
        holder[name] = {}
    if not isinstance(holder[name], dict):
        raise Invalid("A path names a part of something that has none, or several.", code="invalid_path")
    return holder[name]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _folded(value: Any) -> str:
    return str(value).casefold()


def _identity(item: Any) -> str:
    return _folded(item.get("value", item) if isinstance(item, dict) else item)


def _change(holder: Resource, op: str, name: str, value: Any) -> None:
    held = holder.get(name)
    is_list = isinstance(held, list) or name in _MULTI_VALUED
    if is_list and op != "replace" and (value is not None or op == "add"):
        # Entra removes one member by naming `members` and listing it. That must not empty the group.
        named = set(map(_identity, _listed(value)))
        others = [item for item in _listed(held) if _identity(item) not in named]
        holder[name] = others + (_listed(value) if op == "add" else [])
    elif op == "remove" or value is None:
        holder.pop(name, None)
    elif isinstance(held, dict) and isinstance(value, dict):
        held.update(value)
    else:
        holder[name] = _listed(value) if is_list else value


def _change_items(
    holder: Resource, op: str, name: str, wanted: dict[str, Any], part: str | None, value: Any
) -> None:
    def matches(item: Any) -> bool:
        return isinstance(item, dict) and all(_folded(item.get(k)) == _folded(v) for k, v in wanted.items())

    items = _listed(holder.get(name))
    if op == "remove" and part in (None, "value"):
        holder[name] = [item for item in items if not matches(item)]
        return
    found = list(filter(matches, items))
    if not found and op != "remove":
        if not part:
            raise Invalid("The path's filter matches nothing.", code="no_target")
        # Entra gives someone their first address by setting `emails[type eq "work"].value`.
        found = [dict(wanted)]
        holder[name] = items + found
    for item in found:
        if part:
            _change(item, op, part, value)
        elif isinstance(value, dict):
            item.update(value)
        else:
            raise Invalid("The value must be an object.")
