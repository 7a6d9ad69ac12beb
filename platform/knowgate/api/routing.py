"""What every route shares: the caller, and refusing query parameters that it does not know."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import ninja
from django.http import HttpRequest
from ninja.signature import ViewSignature

from accounts.actor import Actor
from accounts.errors import Invalid

View = Callable[..., Any]


class Request(HttpRequest):
    auth: Actor


class Router(ninja.Router):
    def add_api_operation(self, path: str, methods: list[str], view_func: View, **options: Any) -> None:
        known = {
            name
            for model in ViewSignature(path, view_func).models
            if model.__ninja_param_source__ == "query"
            for name in model.__ninja_flatten_map__
        }

        @wraps(view_func)
        def strict(request: HttpRequest, **arguments: Any) -> Any:
            if unknown := sorted(request.GET.keys() - known):
                raise Invalid(f"Unknown query parameter: {', '.join(unknown)[:200]}.")
            return view_func(request, **arguments)

        options["operation_id"] = options.get("operation_id") or view_func.__name__
        super().add_api_operation(path, methods, strict, **options)
