"""What every view set is made of.

An operation's signature says what it takes and returns, for the request and for the schema alike: the path's
parameters by name, then pydantic inputs called `query` and `body`, or `form` with its `file`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from inspect import unwrap
from typing import Any, TypeVar, cast, get_type_hints

from django.http import HttpResponse, HttpResponseBase
from pydantic import BaseModel, TypeAdapter
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from accounts.levels import KeyScope, ScopeName
from knowgate.api.hooks import Request
from knowgate.api.idempotency import once
from knowgate.api.paging import OldestFirst, Page
from knowgate.api.reading import Inputs

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operation:
    id: str
    handler: Callable[..., Any]
    # The least that a key needs. The services check the rest.
    scope: KeyScope
    status: int = 200
    # For a handler that makes its own response.
    returns: Any = None
    # Makes a POST honour Idempotency-Key: the method that reads what was created, by the path's ids and its own.
    replay: Callable[..., Any] | None = None
    # Its service does slow work first, and calls `record_created` itself. See `accounts.idempotency`.
    slow: bool = False
    conditional: bool = False

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.handler)

    @cached_property
    def output(self) -> Any:
        """None where there is no JSON to describe."""
        declared = self.returns or get_type_hints(self.handler)["return"]
        is_raw = isinstance(declared, type) and issubclass(declared, HttpResponseBase | type(None))
        return None if is_raw else declared

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.output)

    def serve(self, view: "Resource", request: Request, path: dict[str, str]) -> HttpResponseBase:
        arguments = self.inputs.read(request._request, path)
        view.query = arguments.get("query")

        def run() -> Any:
            return self.handler(view, request, **arguments)

        def read_again(*created: Any) -> Any:
            return unwrap(cast(Any, self.replay))(view, request, *self.inputs.ids(arguments), *created)

        result = once(request, run, read_again, self) if self.replay else run()
        if isinstance(result, HttpResponseBase):
            return result
        if self.output is None:
            return HttpResponse(status=204, content_type="application/json; charset=utf-8")
        # Only the declared fields leave, whatever else the result holds.
        declared = self._adapter.validate_python(result, from_attributes=True)
        return Response(self._adapter.dump_python(declared), status=self.status)


def operation(operation_id: str, scope: ScopeName, **options: Any) -> Callable[[Handler], Handler]:
    """For every handler of a `Resource`. The options are the fields of `Operation`."""

    def decorate(handler: Handler) -> Handler:
        described = Operation(operation_id, handler, KeyScope.of(scope), **options)

        @wraps(handler)
        def serve(view: "Resource", request: Request, **path: str) -> HttpResponseBase:
            return described.serve(view, request, path)

        vars(serve)["operation"] = described
        return cast(Handler, serve)

    return decorate


class Resource(GenericViewSet):
    tag: str
    query: Any = None
    http_method_names = ["get", "post", "put", "patch", "delete"]
    pagination_class = OldestFirst

    @property
    def operation(self) -> Operation:
        return getattr(self, self.action).operation

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {}

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Throttles come before permissions, so that guessing whom a key may act for uses up its rate."""
        if request.method not in self.allowed_methods:
            self.headers["Allow"] = ", ".join(self.allowed_methods)
            raise MethodNotAllowed(request.method)
        self.perform_authentication(request)
        self.check_throttles(request)
        self.check_permissions(request)

    def page(self, results: Iterable[Any]) -> Page[Any]:
        """Of the rows that `paginate_queryset` gave, or of a list that is always whole."""
        return Page(results=list(results), next=self.paginator.next)

    def paginate(self, rows: Any, render: Callable[[Any], Any]) -> Page[Any]:
        return self.page(map(render, self.paginate_queryset(rows)))


def as_json(result: BaseModel) -> HttpResponse:
    """For the calls whose speed counts: pydantic writes the JSON, and nothing is checked again."""
    return HttpResponse(result.model_dump_json(), content_type="application/json")
