"""The language models that an admin registers."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.levels import Sensitivity
from context import llms
from knowgate.web.confirming import confirm
from knowgate.web.forms import EditForm, LabelField
from knowgate.web.problems import in_words
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import TERMS


class LlmForm(EditForm):
    name = forms.CharField(label=_("Name"), max_length=64)
    url = forms.CharField(
        label=_("Address"), help_text=_("Of an OpenAI-compatible endpoint. It usually ends in /v1.")
    )
    model = forms.CharField(label=_("Model"), max_length=254, help_text=_("As the endpoint calls it."))
    key = forms.CharField(
        label=_("Its API key"),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("It is never shown again. Left empty, it stays as it is."),
    )
    max_sensitivity = LabelField(
        label=_("Highest sensitivity"), help_text=_("Nothing that is labelled higher is sent to it.")
    )
    window = forms.IntegerField(label=_("Window, in tokens"), min_value=1024)
    prompt = forms.FloatField(label=_("Price of a million prompt tokens"), min_value=0)
    completion = forms.FloatField(label=_("Price of a million completion tokens"), min_value=0)
    default = forms.BooleanField(label=_("Also use it where no assistant names its models"), required=False)

    def fields_for(self, typed: dict[str, Any]) -> dict[str, Any]:
        prices = {side: self.cleaned_data[side] for side in llms.Prices.model_fields}
        return {name: value for name, value in typed.items() if name not in prices} | {"prices": prices}


def _confirm_ceiling(request: Request, form: LlmForm, before: str) -> None:
    label = form.cleaned_data["max_sensitivity"]
    sent = gettext("Text that is labelled up to %(label)s will be sent to %(address)s.")
    is_raised = Sensitivity.of(label) > Sensitivity.of(before)
    confirm(
        request, [sent % {"label": TERMS[label], "address": form.cleaned_data["url"]}] if is_raised else []
    )


def index(request: Request) -> HttpResponse:
    return show(request, "llms", llms=list(map(llms.llm_view, llms.llm_list(actor=request.actor))))


def create(request: Request) -> HttpResponse:
    form = LlmForm(request, {"max_sensitivity": "internal", "window": 8192, "prompt": 0, "completion": 0})
    if form.is_valid():
        with form.showing_refusals():
            data = llms.NewLlm(**form.fields_for(form.cleaned_data))
            _confirm_ceiling(request, form, "internal")
            llms.llm_create(actor=request.actor, data=data)
            return done(request, _("Saved."), "llms")
    return show(request, "form", form=form, title=_("New model"), cancel="llms")


def edit(request: Request, llm_id: UUID) -> HttpResponse:
    view = llms.llm_view(llms.llm_get(actor=request.actor, llm_id=llm_id))
    form = LlmForm(request, view.model_dump() | view.prices.model_dump())
    if form.is_valid():
        with form.showing_refusals():
            changes = llms.LlmChanges(**form.fields_for(form.changes))
            _confirm_ceiling(request, form, "internal" if changes.url else view.max_sensitivity)
            llms.llm_update(actor=request.actor, llm_id=llm_id, changes=changes)
            return done(request, _("Saved."), "llms")
    removal = reverse("llm_delete", args=[llm_id])
    return show(request, "form", form=form, title=view.name, cancel="llms", removal=removal)


@require_POST
def test(request: Request, llm_id: UUID) -> HttpResponse:
    result = llms.llm_test(actor=request.actor, llm_id=llm_id)
    if result.ok:
        return done(request, _("The model answered."), "llms")
    messages.error(request, in_words("llm_unavailable", result.detail))
    return redirect("llms")


@require_POST
def delete(request: Request, llm_id: UUID) -> HttpResponse:
    llms.llm_delete(actor=request.actor, llm_id=llm_id)
    return done(request, _("Deleted."), "llms")
