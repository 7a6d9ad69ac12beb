"""What a reader reads of Markdown. Terms and vectors are made from this; pages and the graph keep the rest."""

import re
from functools import partial

_TAG = r"\{%.{0,400}?%\}|\{\{.{0,400}?\}\}"
_TARGET = rf"\((?:{_TAG}|[^()\n]|\([^()\n]{{0,200}}\)){{0,2000}}+\)"
_HTML = "a|abbr|b|br|center|details|div|em|font|i|iframe|img|li|ol|p|span|strong|sub|summary|sup|u|ul"
_MARKUP = re.compile(
    rf"""(?P<code>^```(?s:.*?)(?:^```|\Z)|`[^`\n]+`)
       | !?\[(?P<label>(?:[^\[\]]|\[[^\[\]]{{0,200}}\]){{0,500}}+)\]{_TARGET}
       | ^\ {{0,3}}\[[^\]\n^]{{1,100}}\]:\ +<?(?:https?://|[./\#])\S*$
       | {_TAG}
       | </?(?:{_HTML}|t(?:able|body|head|[dhr]))(?:\s[^<>]{{0,1000}})?/?>
       | \*\*""",
    re.VERBOSE | re.MULTILINE,
)


_WEB_LINK = re.compile(r"\[[^\[\]]+\]\(https?://\S+\)")


def _kept(keep_links: bool, match: re.Match[str]) -> str:
    if match["label"] is not None:
        return match[0] if keep_links and _WEB_LINK.fullmatch(match[0]) else prose(match["label"])
    return match["code"] or ("" if match[0] == "**" else " ")


def prose(markdown: str, *, keep_links: bool = False) -> str:
    """Without link targets, template tags and HTML tags. Code stays, and links to the web if they are kept."""
    # Far quicker than the pattern, and no markup is without one of these.
    if not any(sign in markdown for sign in "[{<*"):
        return markdown
    return _MARKUP.sub(partial(_kept, keep_links), markdown)
