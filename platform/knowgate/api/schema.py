"""The OpenAPI schema, which drf-spectacular builds from each operation's signature."""

import json
from functools import cache
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import OpenApiParameter
from pydantic import BaseModel, TypeAdapter

from knowgate.api.idempotency import HEADER
from knowgate.api.reading import JSON_IN_FORMS
from knowgate.http.authentication import ON_BEHALF_OF
from knowgate.http.problems import MEDIA_TYPE, Problem

_HEADERS = {
    "If-Match": "The `ETag` that came with the grants or roles. If they have changed, the answer is 412.",
    ON_BEHALF_OF: "With a delegating key: the person's username, email or id.",
    HEADER: "A retry with the same key creates nothing twice.",
}


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "knowgate.api.hooks.BearerAuthentication"
    name = "ApiKeyAuth"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class OperationSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        described: Any = super().get_operation(*args, **kwargs)
        if described and "requestBody" in described and not self.view.operation.inputs.is_body_optional:
            described["requestBody"]["required"] = True
        return described and described | {"x-scope": self.view.operation.scope.label}

    def get_operation_id(self) -> str:
        return self.view.operation.id

    def get_summary(self) -> str:
        return self.get_operation_id().replace("_", " ").title()

    def get_tags(self) -> list[str]:
        return [self.view.tag]

    def get_override_parameters(self) -> list[Any]:
        operation, parameters = self.view.operation, []
        for place, model in (("path", operation.inputs.path), ("query", operation.inputs.query)):
            schema = self._json_schema(model or Empty)
            for name, field in schema["properties"].items():
                needed = name in schema.get("required", ())
                parameters.append(OpenApiParameter(name, field, place, needed, field.get("description", "")))  # type: ignore[arg-type]
        taken = {"If-Match": operation.conditional, ON_BEHALF_OF: True, HEADER: self.method == "POST"}
        return parameters + [
            OpenApiParameter(name, str, "header", description=_HEADERS[name]) for name in taken if taken[name]
        ]

    def get_request_serializer(self) -> dict[str, Any]:
        inputs = self.view.operation.inputs
        content = {"application/json": self._reference(inputs.body)} if inputs.body else {}
        if inputs.form:
            form = content["multipart/form-data"] = self._json_schema(inputs.form)
            for name in form["properties"].keys() & JSON_IN_FORMS:
                form["properties"][name] = {"type": "string", "description": "As JSON."}
            form["properties"]["file"] = {"type": "string", "format": "binary"}
            form.setdefault("required", []).append("file")
        return content

    def get_response_serializers(self) -> dict[Any, Any]:
        operation = self.view.operation
        return {
            operation.status: operation.output and self._reference(operation.output, "serialization"),
            ("default", MEDIA_TYPE): self._reference(Problem),
        }

    def _is_list_view(self, serializer: Any = None) -> bool:
        """A list is declared whole, as a `Page`."""
        return False

    def _reference(self, annotation: Any, mode: Any = "validation") -> dict[str, Any]:
        """As an item of a list, a model gets a name among the components."""
        return self._json_schema(list[annotation], mode)["items"]

    def _json_schema(self, annotation: Any, mode: Any = "validation") -> dict[str, Any]:
        schema = TypeAdapter(annotation).json_schema(ref_template="#/components/schemas/{model}", mode=mode)
        for name, part in schema.pop("$defs", {}).items():
            self.registry.register_on_missing(ResolvedComponent(name, ResolvedComponent.SCHEMA, part, name))
        return schema


class Empty(BaseModel):
    pass


@cache
def _schema_json() -> str:
    return json.dumps(SchemaGenerator().get_schema(public=True), cls=DjangoJSONEncoder)


@require_safe
def schema_document(request: HttpRequest) -> HttpResponse:
    """Anyone may ask, and building it takes a second, so each process builds it once."""
    return HttpResponse(_schema_json(), content_type="application/json")
