"""Keys, tokens and passwords: known by their own shape, or by the name that they are assigned to."""

import re
from collections.abc import Iterator
from functools import lru_cache

from knowledge.sensitivity.detectors import Span
from knowledge.sensitivity.folding import BLANK
from knowledge.sensitivity.labels import Page, words_of

_KIND = "CREDENTIAL"

_LINE_GAP = r"(?:[\s>\"',+]|\\[nr]|<br ?/?>)"
_KEY_NAME = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?"
_KEY_HEADERS = rf"(?:{_LINE_GAP}*+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\{BLANK}]{{0,100}}+){{0,4}}+"
_PRIVATE_KEY = re.compile(
    rf"---- ?BEGIN {_KEY_NAME} ?-{{4,5}}+{_KEY_HEADERS}"
    # A block that was cut short has no END line. Words between the two markers are prose about keys.
    rf"(?:(?:{_LINE_GAP}*+[A-Za-z0-9+/=]{{16,}}+)++|(?=\r?\n))"
    rf"(?:(?:{_LINE_GAP}*+[A-Za-z0-9+/=.…]++){{0,8}}+{_LINE_GAP}*+-{{4,5}} ?END {_KEY_NAME} ?-{{4,5}})?"
)


def find_private_keys(page: Page) -> Iterator[Span]:
    for match in _PRIVATE_KEY.finditer(page.text):
        if match[0].count("PRIVATE KEY") > 1 or not match[0].endswith("-"):
            start = match.start()
            yield start - page.text.endswith("-", 0, start), match.end(), _KIND


_URL_SAFE = "[A-Za-z0-9_-]"
# Prefix, and what follows it. A substring test for the prefix spares ordinary text the pattern.
_TOKEN_SHAPES = {
    "AKIA": "[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    "ASIA": "(?=[A-Z]{0,15}[0-9])[A-Z0-9]{16}(?![A-Za-z0-9])",
    "LTAI": "[A-Za-z0-9]{12,}",  # Alibaba Cloud
    "AKID": "[A-Za-z0-9]{28,}",  # Tencent Cloud
    "AIza": f"{_URL_SAFE}{{30,}}",  # Google
    "ya29.": f"{_URL_SAFE}{{20,}}",
    "GOCSPX-": f"{_URL_SAFE}{{20,}}",
    **dict.fromkeys(["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "[A-Za-z0-9]{20,}"),
    "github_pat_": "[A-Za-z0-9_]{22,}",
    "glpat-": f"{_URL_SAFE}{{20,}}",
    "xox": "[abeprs]-[0-9][A-Za-z0-9-]{9,}",  # Slack
    "xapp-": "[0-9][A-Za-z0-9-]{9,}",
    "hooks.slack.com/services/": "[A-Za-z0-9/]{20,}",
    # OpenAI, Anthropic, DeepSeek. The long unbroken stretch tells a key from a slug.
    "sk-": f"(?={_URL_SAFE}{{0,80}}?[A-Za-z0-9]{{16}}){_URL_SAFE}{{20,}}",
    **dict.fromkeys(["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], "[A-Za-z0-9]{16,}"),  # Stripe
    "SG.": rf"{_URL_SAFE}{{16,64}}+\.{_URL_SAFE}{{16,}}",  # SendGrid
    "hf_": "[A-Za-z0-9]{30,}",
    "npm_": "[A-Za-z0-9]{30,}",
    "pypi-": f"AgE{_URL_SAFE}{{30,}}",
    "hvs.": f"{_URL_SAFE}{{24,}}",  # Vault
    "dop_v1_": "[a-f0-9]{40,}",  # DigitalOcean
    "shpat_": "[a-fA-F0-9]{32,}",  # Shopify
    "eyJ": rf"{_URL_SAFE}{{8,1024}}+\.{_URL_SAFE}{{3,}}+(?:\.{_URL_SAFE}++){{0,3}}",  # JWT
    "kg_": f"(?={_URL_SAFE}{{0,40}}?[A-Z0-9]){_URL_SAFE}{{32,}}",  # Knowgate's own
}
_TOKEN_START = r"(?:(?<![A-Za-z])|(?<=\\[nt]))"


def find_tokens(page: Page) -> Iterator[Span]:
    spans = sorted(
        match.span()
        for prefix, rest in _TOKEN_SHAPES.items()
        if prefix in page.text
        for match in re.finditer(_TOKEN_START + re.escape(prefix) + rest, page.text)
    )
    end = 0
    for span in spans:
        if span[1] > end:
            yield max(span[0], end), span[1], _KIND
            end = span[1]


# The password runs to the last @, because people leave an @ inside it unescaped.
_URL_PASSWORD = re.compile(
    rf"://[^\s:/?#\"<>{BLANK}]{{0,128}}+:(?![0-9]{{1,5}}[?#,|)])([^\s/\"<>]{{1,256}})@(?=[\w\[])"
)
_CURL_PASSWORD = re.compile(r"curl [^\n]{0,200}?(?<= )(?:-u|--user) [\"']?[^\s:]{1,64}+:([^\s\"']{1,256}+)")
_AUTHORIZATION = re.compile(
    r"(?:bearer|authorization[\"']? ?[:=] ?[\"']?(?:basic|token)) +([a-z0-9._~+/-]{8,}+=*)"
)


def find_url_passwords(page: Page) -> Iterator[Span]:
    for match in _URL_PASSWORD.finditer(page.text):
        if not _STAND_IN.fullmatch(match[1]):
            yield *match.span(1), _KIND


def find_curl_passwords(page: Page) -> Iterator[Span]:
    for match in _CURL_PASSWORD.finditer(page.text):
        if not _STAND_IN.fullmatch(match[1]):
            yield *match.span(1), _KIND


def find_authorizations(page: Page) -> Iterator[Span]:
    if "bearer" not in page.lower and "authorization" not in page.lower:
        return
    for match in _AUTHORIZATION.finditer(page.lower):
        value = page.text[match.start(1) : match.end(1)].rstrip(".")
        if _looks_random(value) and not _STAND_IN.fullmatch(value):
            yield match.start(1), match.start(1) + len(value), _KIND


_KINDS_OF_KEY = ("api", "access", "secret", "private", "account", "app", "signing", "encryption", "master")
_KEY = "key(?:" + "|".join(f"(?<={kind}key)|(?<={kind}[ _-]key)" for kind in _KINDS_OF_KEY) + ")"
_NAME = (
    r"(?:(?P<password>pass(?:word|wd|phrase|code)|pwd|(?<=[a-z]_)pass|密码|密碼|口令)"
    rf"|{_KEY}|secret|token|密钥|秘钥|令牌)"
    r"(?:_?[0-9]|_(?:prod|production|staging|dev|test|old|new|confirmation))?"
)
# Every name starts with one of these, and plain words are much faster to search for.
_NAME_START = re.compile("pass|pwd|key|secret|token|密|口令|秘钥|令牌")
_SECRET_NAME = re.compile(rf"{_NAME}$")
_ASSIGNMENT = re.compile(
    rf"{_NAME}(?: (?:for|of) [a-z0-9 ._-]{{1,40}}?(?=:| is )| ?\([^()\n]{{1,24}}\))?"
    r"[\"'*`\]]{0,3}[ \t]{0,20}"
    r"(?:(?P<equals>=>|:=|=(?!=))|(?P<below>:(?:\*\*)?[ \t]{0,20}(?:\r?\n){1,2})|(?P<colon>:)|[|>]"
    r"|(?<= )(?:(?:is|was)(?: now| set to)?|to)(?::|(?= ))|(?:[已被]?(?:重置|设置|修改|改|设))?[是为]:?"
    r"|(?<=[码碼令])|(?<=[码碼令] )|(?P<space>(?<=[ \t])))"
    r"(?:\*\*(?= ))?[ \t]{0,20}"
)
_VALUE = re.compile(
    r"(?:\*\*)?(?P<quote>[\"'`])(?P<quoted>(?:(?!(?P=quote))[^\n]){1,512}+)(?P=quote)"
    r"|\*\*(?P<bold>[!-)+-~]{1,512}+)\*\*"
    r"|(?P<bare>[!#-_a-{}~\u00c0-\u024f]++)"
)
_LONGEST_VALUE = 4096
_NEXT_PARAMETER = re.compile(r"[&;,][A-Za-z_]{2,32}=|;[A-Z][a-z]+$|</|<br|\\n(?=[A-Za-z_]{2,32}[:=]|$)")
_LINE_END = re.compile(r"[.。]?[ \t]{0,20}(?:\r?\n|\Z|\|)")
_UNIT = re.compile(r" ?(?:char|digit|day|bit|byte|token|位|个|天|字)", re.IGNORECASE)
# What documentation and code put where a secret would go.
_STAND_IN = re.compile(
    rf"(?s).*{BLANK}.*|[*x•.…_#?-]+|\$[{{(].*|\$[A-Z_]+|%\(?[A-Za-z_]+\)?[s%]?"
    r"|[<\[{]+[^\W\d]*(?:[ .-][^\W\d]*)*+[>\]}]*"
    r"|(?i:(?:your|my|the)[ _-]?(?:[a-z]+[ _-])?(?:password|token|secret|key)(?:[ _-]here)?"
    r"|pass(?:word)?|none|null|nil|true|false|n/a|tbd|todo|redacted)"
)
# What an unquoted value is when it points at a secret: code, a link, a path, an address, a policy's code.
_POINTER = re.compile(
    r"[A-Za-z_][A-Za-z_.]*[(\[](?:[a-z_.,=]*[)\]]?|['\"].*)|[a-z_]+(?:\.[A-Za-z_]+)+|[A-Z]+(?:_[A-Z]+)+"
    r"|[a-z]+://.*|[~.]{0,2}/[a-z.][\w./-]*|[a-z._-]+@[a-z-]+(?:\.[a-z]+)+|[A-Z]{2,5}-[0-9]{1,4}"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,3}(?:[-~][0-9]{1,3}|\+)|1Password"
    r"|[0-9]+(?:st|nd|rd|th)?-[a-z-]+|(?i:aes|sha|rsa)-?[0-9]+"
)
_WORDS = re.compile(r"\(?(?:[A-Z]?[a-z]+|[A-Z]+)(?:[-/'_](?:[A-Z]?[a-z]+|[A-Z]+))*+[!?:]?")
_WORD_WITH_DIGITS = re.compile(r"(?=[A-Za-z0-9]).*[0-9]")
_DESCRIPTION = re.compile(
    r"(?i)required|optional|mandatory|yes|not|unknown|hidden|empty|blank|unchanged|expired|reset|changed"
    r"|encrypted|hashed|disabled|enabled|same|string|str|text|bytes|secretstr|varchar|incorrect|invalid|wrong"
    r"|forgotten|strong|weak|never|annually|quarterly|monthly|confidential|restricted|policy|rules"
    r"|requirements|overview|below|above|bitwarden|lastpass|keepass|vault|case-sensitive|(?:auto-)?generated"
)


def find_assignments(page: Page) -> Iterator[Span]:
    offset = 0
    while word := _NAME_START.search(page.lower, offset):
        offset = word.end()
        name = _ASSIGNMENT.match(page.lower, word.start())
        if not name or not (value := _VALUE.match(page.text, name.end(), name.end() + _LONGEST_VALUE)):
            continue
        form = value.lastgroup or ""
        start, secret = value.start(form), value[form]
        if form == "bare":
            secret = _without_punctuation(secret)
        if _is_assigned_secret(page, name, secret, start + len(secret), quoted=form == "quoted"):
            offset = start + len(secret)
            yield start, offset, _KIND
        elif len(value[0]) > 128:
            # Searching inside a long value again and again would take quadratic time.
            offset = max(offset, start + len(secret) - 128)


def _without_punctuation(value: str) -> str:
    if following := _NEXT_PARAMETER.search(value):
        value = value[: following.start()]
    value = value.rstrip(".,;:'(")
    for opener, closer in ("()", "{}", "[]"):
        if opener not in value:
            value = value.rstrip(closer)
    return value


def _is_assigned_secret(page: Page, name: re.Match[str], value: str, end: int, *, quoted: bool) -> bool:
    if len(value) < 4 or _STAND_IN.fullmatch(value) or _DESCRIPTION.fullmatch(value):
        return False
    if not quoted and (_POINTER.fullmatch(value) or (value.isdigit() and _UNIT.match(page.text, end))):
        return False
    if name["space"] is not None:
        # With no sign between them, as in `--password VALUE`, the value must be unlike any word.
        return bool(name["password"]) and _looks_random(value) and bool(_WORD_WITH_DIGITS.match(value))
    if name["below"] and not _LINE_END.match(page.text, end + quoted):
        return False
    if not name["password"]:
        return _looks_random(value)
    if name["equals"] or (name["colon"] and quoted):
        return True
    if _WORDS.fullmatch(value) and not quoted:
        # One word that fills the rest of the line is a password; the first word of a sentence is not.
        return bool(name["colon"] and _LINE_END.match(page.text, end))
    if name["colon"]:
        return True
    return len(value) >= 6 and " " not in value and (quoted or bool(re.search(r"[0-9@#$%!]", value)))


def _looks_random(value: str) -> bool:
    """`token` and `secret` are everyday words, so their values have to look the part."""
    if len(value) < 8 or not value.isascii() or " " in value or _POINTER.fullmatch(value):
        return False
    if _WORDS.fullmatch(value):
        return len(value) >= 20 and value.isalpha()
    return bool(re.search(r"[A-Za-z]", value)) and (len(value) >= 16 or bool(re.search(r"[0-9]", value)))


def find_named_values(page: Page) -> Iterator[Span]:
    """A JSON value under a key such as `password`, and the cells of a column with such a heading."""
    if page.name and _is_named_secret(page.name, page.text.strip(), spaces=True):
        yield 0, len(page.text), _KIND
        return
    for cell in page.cells:
        if _name_of_secret(cell.heading):
            content = page.text[cell.start : cell.end]
            value = content.strip().strip("`")
            if _is_named_secret(cell.heading, value, spaces=False):
                start = cell.start + content.index(value)
                yield start, start + len(value), _KIND


@lru_cache(maxsize=256)
def _name_of_secret(name: str) -> re.Match[str] | None:
    return _SECRET_NAME.search(words_of(name))


def _is_named_secret(name: str, value: str, *, spaces: bool) -> bool:
    named = _name_of_secret(name)
    if not named or len(value) < 4 or _STAND_IN.fullmatch(value) or _DESCRIPTION.fullmatch(value):
        return False
    if not named["password"]:
        return _looks_random(value)
    return spaces or (value.isascii() and " " not in value and not _POINTER.fullmatch(value))
