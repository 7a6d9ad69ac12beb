"""What a tool is. Its function's name, docstring and annotations describe it to models."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import cleandoc
from typing import Any, get_type_hints

from pydantic import BaseModel

from accounts.actor import Actor


@dataclass(frozen=True)
class Tool:
    run: Callable[[Actor, Any], BaseModel]
    description: str
    arguments: type[BaseModel]
    result: type[BaseModel]
    read_only: bool


def tool(*, read_only: bool) -> Callable[[Callable[..., BaseModel]], Tool]:
    def describe(run: Callable[..., BaseModel]) -> Tool:
        types = get_type_hints(run)
        description = " ".join(cleandoc(run.__doc__ or "").split())
        return Tool(run, description, types["arguments"], types["return"], read_only)

    return describe
