"""The page that a test sign-in ends on."""

import json
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect

from accounts.provider_trial import sign_in_trial
from knowgate.web.problems import in_words
from knowgate.web.responses import show
from knowgate.web.signin.oidc import TRIAL
from knowgate.web.stack import Request


def _listed(claims: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name, json.dumps(value, ensure_ascii=False)) for name, value in sorted(claims.items())]


def result(request: Request) -> HttpResponse:
    """Shown once, so that someone's claims do not stay in the session."""
    if not (received := request.session.pop(TRIAL, None)):
        return redirect("provider")
    trial = sign_in_trial(actor=request.actor, claims=received["claims"])
    return show(
        request,
        "provider_trial",
        trial=trial,
        refusal=trial.refusal and in_words(*trial.refusal),
        # Those that give a role first.
        groups=sorted((trial.groups or {}).items(), key=lambda group: (not group[1], group[0])),
        claims=_listed(received["claims"]),
        token_claims=_listed(received["token_claims"]),
    )
