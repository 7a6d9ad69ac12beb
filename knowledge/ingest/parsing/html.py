"""Web pages, without their scripts and menus."""

import re

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from knowledge.ingest.parsing.text import as_title, clean, opening_heading
from knowledge.ingest.parsing.types import Parsed

_NEVER_CONTENT = frozenset(
    {"head", "script", "style", "noscript", "template", "svg", "canvas", "iframe", "object", "nav", "select"}
)
_MENU_ROLES = frozenset({"navigation", "menu", "menubar", "search", "toolbar"})
_MENU_NAME = re.compile(r"nav|menu|breadcrumb|sidebar|footer|header|skip|\btoc\b", re.IGNORECASE)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_MARKDOWN = MarkdownConverter(
    heading_style="atx",
    bullets="-",
    table_infer_header=True,
    # A backslash inside a credential or an identifier would hide it from masking and from search.
    escape_underscores=False,
    escape_asterisks=False,
    # Line breaks in the source are not breaks in the text.
    wrap=True,
    wrap_width=None,
)


def parse_html(html: str) -> Parsed:
    page = BeautifulSoup(clean(html), "lxml")
    title = as_title(page.title.get_text()) if page.title else None
    for tag in page.find_all(True):
        if not tag.decomposed and _is_furniture(tag):
            tag.decompose()
    for image in page.find_all("img"):
        image.replace_with(str(image.get("alt") or ""))
    for link in page.find_all("a"):
        if link.find_parent(_HEADINGS) or re.match(r"\s*(#|javascript:|data:|$)", str(link.get("href", ""))):
            link.unwrap()
    for table in page.find_all("table"):
        if table.get("role") == "presentation" or table.find(["table", *_HEADINGS]):
            _flatten_layout(table)
    for cell in page.find_all(["td", "th"]):
        for string in cell.find_all(string=re.compile(r"\|")):
            string.replace_with(str(string).replace("|", "\\|"))
    text = re.sub(r"\n\s*\n", "\n\n", clean(_MARKDOWN.convert_soup(page))).strip()
    return Parsed(text, title or opening_heading(text))


def _is_furniture(tag: Tag) -> bool:
    if tag.name in _NEVER_CONTENT or tag.get("role") in _MENU_ROLES:
        return True
    if tag.name in ("html", "body", "main", "article"):
        return False
    # Closed tabs and accordions are hidden only until a click.
    if tag.get("role") not in ("tabpanel", "region") and (
        tag.get("hidden") in ("", "hidden", "true") or _HIDDEN_STYLE.search(str(tag.get("style", "")))
    ):
        return True
    names = " ".join([tag.name, str(tag.get("id", "")), *map(str, tag.get_attribute_list("class"))])
    # A footer of prose stays: it may be the one place that says "Confidential".
    return (tag.name == "aside" or bool(_MENU_NAME.search(names))) and _is_mostly_links(tag)


def _is_mostly_links(tag: Tag) -> bool:
    if tag.name in _HEADINGS or tag.find_parent(_HEADINGS) or tag.find(["h1", "main", "article"]):
        return False
    links = [tag] if tag.name == "a" else tag.find_all("a")
    return 2 * sum(len(link.get_text(strip=True)) for link in links) > len(tag.get_text(strip=True))


def _flatten_layout(table: Tag) -> None:
    """A table that only positions things would put the whole page into one row."""
    for part in table.find_all(["thead", "tbody", "tfoot", "tr", "td", "th"]):
        if part.find_parent("table") is table:
            part.name = "div"
    table.name = "div"
