"""Tags and filters that every template has."""

from datetime import date, datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from accounts.actor import Actor
from accounts.levels import Capability, label_of
from knowgate.web import navigation, vocabulary
from knowgate.web.problems import in_words
from knowgate.web.service_words import translated, translated_phrase
from knowledge.documents.outputs import Failure

register = template.Library()


@register.filter
def term(code: str | int) -> Any:
    """A code, or a sensitivity level, in the reader's language."""
    code = label_of(code) if isinstance(code, int) else code
    return vocabulary.TERMS.get(code, code)


@register.filter
def badge(code: str | int) -> str:
    code = label_of(code) if isinstance(code, int) else code
    return format_html('<span class="badge {}">{}</span>', code, term(code))


@register.filter
def obstacle(code: str) -> Any:
    return vocabulary.OBSTACLES[code]


@register.filter
def explained(failure: Failure) -> str:
    return in_words(failure.code, failure.detail)


@register.filter
def day(value: date | None) -> str:
    return f"{timezone.localtime(value) if isinstance(value, datetime) else value:%Y-%m-%d}" if value else "–"


@register.filter
def moment(value: datetime | None) -> str:
    return f"{timezone.localtime(value):%Y-%m-%d %H:%M}" if value else "–"


@register.filter
def number(value: float | None) -> str:
    return "–" if not isinstance(value, int | float) else f"{value:,.0f}"


@register.filter
def can(actor: Actor, capability: str) -> bool:
    return actor.can(Capability(capability))


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.simple_tag(takes_context=True)
def tab(context: template.RequestContext, route: str, label: str, *arguments: object) -> str:
    address = reverse(route, args=arguments)
    current = "page" if context.request.path == address else "false"
    return format_html('<a href="{}" aria-current="{}">{}</a>', address, current, label)


@register.inclusion_tag("web/parts/button.html")
def button(address: str, label: str, style: str = "", confirm: str = "", **values: object) -> dict[str, Any]:
    """A button that posts `values` to the address."""
    return {"address": address, "label": label, "style": style, "confirm": confirm, "values": values.items()}


register.filter("listed", lambda value: value if isinstance(value, list) else [value])
register.filter("concern", lambda kind: vocabulary.CONCERNS[kind])
register.filter("phrases", lambda phrases: translated_phrase(", ".join(phrases)))
register.filter("translated", translated)
register.filter("navigation", navigation.groups_for)
register.filter("tabs", lambda section: navigation.TABS.get(section, []))
register.filter("in_order", lambda values: sorted(values))
register.filter("is_openable", lambda url: str(url).startswith(("https://", "http://", "smb://")))
register.filter("has_passed", lambda when: when is not None and when < timezone.now())
# In a template, `metadata.items` would find a key called "items" first.
register.filter("pairs", lambda mapping: mapping.items())
