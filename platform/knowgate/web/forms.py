"""The base of every form. A form parses and labels; the service behind it decides."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from pydantic import ValidationError

from accounts.actor import Actor
from accounts.errors import ServiceError
from accounts.inputs import invalid_from
from accounts.models import Role
from accounts.roles import role_list
from knowgate.web.confirming import WentBack
from knowgate.web.problems import bad_form, in_words
from knowgate.web.stack import Request
from knowgate.web.vocabulary import LABELS, choices
from knowledge.ingest.parsing.decoding import codec_name
from knowledge.models import Project
from knowledge.projects import shown_text


class Form(forms.Form):
    """Bound to what was posted, if anything was."""

    template_name = "web/parts/fields.html"

    def __init__(self, request: Request, initial: dict[str, Any] | None = None, *, bind: bool = True) -> None:
        data = self.submitted(request) if bind else None
        super().__init__(data, None if data is None else request.FILES, initial=initial)
        if hasattr(request, "actor"):
            self.fit(request.actor)

    def submitted(self, request: Request) -> Any:
        return request.POST if request.method == "POST" else None

    def fit(self, actor: Actor) -> None:
        """Fill in the choices that this actor may see, and drop the fields that they may not use."""

    def offer(self, field: str, options: Iterable[tuple[Any, Any]], blank: Any = None) -> None:
        first = [] if blank is None else [("", blank)]
        cast(forms.ChoiceField, self.fields[field]).choices = first + [(str(v), text) for v, text in options]

    def ask_for_one(self, field: str, options: Sequence[tuple[Any, Any]]) -> None:
        """Of several, none is preselected: the first in the alphabet is rarely the one that is meant."""
        self.offer(field, options, _("Choose…") if len(options) > 1 else None)

    def drop(self, *fields: str) -> None:
        for field in fields:
            del self.fields[field]

    def required_data(self) -> dict[str, Any]:
        if not self.is_valid():
            labels = {name: field.label for name, field in self.fields.items() if field.label}
            raise bad_form(
                {
                    name: [f"{labels[name]}: {error}" if name in labels else str(error) for error in errors]
                    for name, errors in self.errors.items()
                }
            )
        return self.cleaned_data

    @property
    def filled(self) -> dict[str, Any]:
        return {name: value for name, value in self.required_data().items() if value not in (None, "", [])}

    @property
    def changes(self) -> dict[str, Any]:
        """Only what was edited, so that a masked value on the page never overwrites the real one."""
        return {name: value for name, value in self.cleaned_data.items() if name in self.changed_data}

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """What the service refuses appears on the form, which keeps all that was typed."""
        try:
            yield
        except ValidationError as error:
            for problem in invalid_from(error).extra["errors"]:
                field = problem["field"].partition(".")[0]
                self.add_error(
                    field if field in self.fields else None, in_words("invalid", problem["detail"])
                )
        except ServiceError as error:
            self.show_refusal(error)
        except WentBack:
            pass

    def show_refusal(self, error: ServiceError) -> None:
        field, detail = [*re.split("[:,] ", error.detail, maxsplit=1), ""][:2]
        if field not in self.fields or self.fields[field].widget.is_hidden:
            field, detail = "", error.detail
        self.add_error(field or None, capfirst(in_words(error.code, detail)))


class EditForm(Form):
    """Asks before a page that has been open for a while undoes what someone else changed meanwhile."""

    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, request: Request, initial: dict[str, Any]) -> None:
        state = salted_hmac("form", repr(sorted(initial.items())), algorithm="sha256").hexdigest()
        super().__init__(request, initial | {"seen": state})

    def clean(self) -> dict[str, Any]:
        state = self.initial["seen"]
        if self.cleaned_data.pop("seen", "") not in ("", state):
            self.data = cast(QueryDict, self.data).copy()
            self.data["seen"] = state
            raise forms.ValidationError(
                _("Someone changed this while you were editing. Saving again overwrites that.")
            )
        return self.cleaned_data


class Filters(Form):
    """Bound to the query string."""

    def submitted(self, request: Request) -> Any:
        return request.GET


class EncodingField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            label=_("Encoding"),
            required=False,
            max_length=40,
            help_text=_("Of text files that are not Unicode, such as gbk, big5, shift_jis or windows-1252."),
        )

    def validate(self, value: str) -> None:
        if value and not codec_name(value):
            raise forms.ValidationError(_("No encoding has that name."))


class DateField(forms.DateField):
    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"), **options)


class TextField(forms.CharField):
    def __init__(self, rows: int = 3, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows}), **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class LinesField(TextField):
    """A list, one item to a line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class Checkboxes(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)


class LabelField(forms.ChoiceField):
    def __init__(self, blank: Any = None, **options: Any) -> None:
        options.setdefault("label", _("Sensitivity"))
        super().__init__(choices=choices(LABELS, blank), required=blank is None, **options)


class UserField(forms.CharField):
    """A username or email, with suggestions from among the users that the reader may list."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=254, **options)

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        self.widget.attrs |= {
            "list": "user-suggestions",
            "autocomplete": "off",
            "hx-get": reverse("suggest_users", query={"field": form.add_prefix(field_name)}),
            "hx-trigger": "focus, input changed delay:200ms",
            "hx-target": "#user-suggestions",
        }
        return super().get_bound_field(form, field_name)


def projects_by_name(actor: Actor) -> list[tuple[Any, str]]:
    return [(id_, shown_text(actor, name)) for id_, name in by_name(Project.objects.readable_by(actor))]


def by_name(rows: QuerySet[Any]) -> list[tuple[Any, str]]:
    return sorted(rows.values_list("id", "name"), key=lambda option: option[1].casefold())


def role_names(actor: Actor, *, everyone: bool = True) -> list[tuple[str, str]]:
    names = [name for _id, name in by_name(role_list(actor=actor))]
    return [(name, name) for name in names if everyone or name != Role.EVERYONE]
