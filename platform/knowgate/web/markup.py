"""Documents' and models' Markdown as HTML that runs nothing and loads nothing."""

import re
from collections.abc import Collection, Mapping, Sequence
from html import escape
from itertools import takewhile
from typing import Any

import nh3
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt
from markdown_it.token import Token

from knowgate.web.highlighting import WRAPPED_LINE, highlighted
from knowledge.plain_text import is_plain
from knowledge.retrieval.gate import DocumentRef

_CITATION = re.compile(r"\[(\d{1,6})\]")
# Of private use. It stands for the mark on a sentence until the Markdown is rendered.
_DOUBT = "\uf8f0"
_QUOTE = re.compile(r"(.*?)\[(\d{1,6})\]", re.DOTALL)
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_TAGS = {
    *("p", "br", "hr", "h3", "h4", "blockquote", "pre", "code", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td", "a", "em", "strong", "s", "mark"),
}


def _text(_renderer: Any, tokens: Sequence[Token], index: int, _options: Any, env: dict[str, Any]) -> str:
    def cite(match: re.Match[str]) -> str:
        urls, met, n = env["citations"], env["met"], int(match[1])
        if urls is not None and n not in urls:
            return match[0]
        number = met.setdefault(n, len(met) + 1)
        return (
            f'<a class="cite" href="{escape(urls[n])}">{number}</a>'
            if urls
            else f'<a class="cite">{number}</a>'
        )

    # Parsers write a line break inside a table cell as <br>.
    lines = tokens[index].content.split("<br>")
    return _CITATION.sub(cite, "<br>".join(highlighted(line, env["terms"]) for line in lines))


def _line_end(_renderer: Any, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    """After a long line it is only where the author's editor wrapped. After a short one it is meant."""
    line = takewhile(lambda token: token.type != "softbreak", (tokens[at] for at in reversed(range(index))))
    return " " if sum(len(token.content.encode()) for token in line) >= WRAPPED_LINE else "<br>"


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    return escape(tokens[index].content)


def _heading(_renderer: Any, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    """Below the page's own headings."""
    token = tokens[index]
    return f"<{'/' if token.nesting < 0 else ''}{'h3' if token.tag in ('h1', 'h2') else 'h4'}>"


def _attribute(_tag: str, name: str, value: str) -> str | None:
    """A document's relative links mean nothing here, and must not lead to this site's own pages."""
    if name == "href" and not value.lower().startswith(("http://", "https://", "mailto:", "/documents/")):
        return None
    return value


# Without references, so that a text cannot point a citation's number somewhere else.
_markdown = MarkdownIt("js-default").disable("reference")
_markdown.add_render_rule("text", _text)
_markdown.add_render_rule("softbreak", _line_end)
_markdown.add_render_rule("image", _image)
_markdown.add_render_rule("heading_open", _heading)
_markdown.add_render_rule("heading_close", _heading)
_cleaner = nh3.Cleaner(
    tags=_TAGS,
    attributes={"a": {"href", "class"}, "ol": {"start"}},
    attribute_filter=_attribute,
    link_rel="noopener noreferrer nofollow",
)


def as_html(text: str, terms: Collection[str] = ()) -> SafeString:
    """`terms` are the analyzer's, and are highlighted."""
    return _rendered(text, {"terms": terms, "citations": {}, "met": {}})


def passage_as_html(text: str, document: DocumentRef, terms: Collection[str] = ()) -> SafeString:
    if is_plain(document.metadata):
        return mark_safe(f'<p class="typed">{highlighted(text, terms)}</p>')
    return as_html(text, terms)


def with_quotes_as_typed(answer: str, plain: Collection[int]) -> str:
    """For an answer made of quotes, each of which ends in its number. Those of plain texts are escaped."""

    def escaped(quote: re.Match[str]) -> str:
        if int(quote[2]) not in plain:
            return quote[0]
        text = re.sub(
            r"(?m)^[ \t]+", lambda indent: "\u00a0" * len(indent[0]), _PUNCTUATION.sub(r"\\\g<0>", quote[1])
        )
        return re.sub(r"(?<=[^\n])\n(?=[^\n])", "\\\\\n", text) + f"[{quote[2]}]"

    return _QUOTE.sub(escaped, answer) if plain else answer


def answer_as_html(
    text: str, citations: Mapping[int, str] | None, unsupported: Sequence[tuple[int, int]] = ()
) -> tuple[SafeString, list[int]]:
    """Each `[n]` becomes a link, numbered as the reader meets them. Also returns the `n`s in that order.

    While an answer is being written, its citations' addresses are not known yet.
    """
    met: dict[int, int] = {}
    text = text.replace(_DOUBT, " ")
    for _start, end in sorted(unsupported, reverse=True):
        # Before its full stop, or the mark would seem to lead the next sentence.
        at = len(text[:end].rstrip(" |.。"))
        text = f"{text[:at]} {_DOUBT}{text[at:]}"
    html = _rendered(text, {"terms": (), "citations": citations, "met": met})
    mark = f'<mark class="unsupported">{escape(_("not in the source"))}</mark>'
    return mark_safe(html.replace(_DOUBT, mark)), list(met)


def _rendered(text: str, env: dict[str, Any]) -> SafeString:
    return mark_safe(_cleaner.clean(_markdown.render(text, env)))
