"""What Django REST framework calls around each operation. `settings.api` names these."""

from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpResponse
from rest_framework import request as drf
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.permissions import BasePermission
from rest_framework.renderers import JSONRenderer
from rest_framework.throttling import BaseThrottle

from accounts.actor import Actor
from accounts.models import User
from knowgate.http.authentication import Caller, caller_of, person_named
from knowgate.http.problems import WRONG_METHOD, problem, problem_for
from knowgate.http.refusals import note_refusal


class Request(drf.Request):
    auth: Caller
    actor: Actor


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Caller]:
        caller = caller_of(request._request)
        return caller.user, caller


class RateLimit(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        request.auth.spend(person_named(request._request))
        return True


class MayAct(BasePermission):
    """The caller may act as the person named, who becomes `request.actor`, and has the route's scope."""

    def has_permission(self, request: Request, view: Any) -> bool:
        request._request.key_scope = view.operation.scope
        request.auth.acting_for(person_named(request._request))
        return True


class OneRenderer(DefaultContentNegotiation):
    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> tuple[Any, str]:
        """The view decides what it answers with, whatever `Accept` says."""
        [renderer] = renderers
        return renderer, renderer.media_type


class Renderer(JSONRenderer):
    encoder_class = DjangoJSONEncoder
    charset = "utf-8"


def exception_handler(error: Exception, context: dict[str, Any]) -> HttpResponse:
    note_refusal(context["request"]._request, error)
    return problem(405, *WRONG_METHOD) if isinstance(error, MethodNotAllowed) else problem_for(error)
