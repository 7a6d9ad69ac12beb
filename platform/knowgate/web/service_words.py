"""What services say, in the reader's language.

Services speak English, and some of what they say is stored. So it is translated here, where it is shown: sentence by
sentence, against `locale/LANGUAGE/services.yaml`, in which `{}` stands for a part that is filled in.
"""

import re
from functools import cache
from pathlib import Path

import yaml
from django.utils import translation

_BREAK = re.compile(r"(?<=\S)\.(?: +|$)")
_FIELD = re.compile(r"([\w.]+): (.+)")
_OPEN_QUOTE = re.compile(r" '[^']*$")
_MAX_SENTENCE = 1000
# A name that is filled in may hold full stops of its own.
_MAX_PIECES = 4

Catalogue = list[tuple[str, re.Pattern[str], str]]


def sentences(text: str) -> list[str]:
    """Without their full stops."""
    return [sentence for piece in _BREAK.split(text) if (sentence := piece.strip())]


def wordings(language: str) -> dict[str, str]:
    path = Path(__file__).parent / "locale" / translation.to_locale(language) / "services.yaml"
    return yaml.safe_load(path.read_text(encoding="utf-8")) if path.exists() else {}


@cache
def _catalogue(language: str) -> Catalogue:
    """The most specific first. Each has its longest fixed part, which rules most sentences out quickly."""
    parted = [(english.split("{}"), other) for english, other in wordings(language).items()]
    return [
        (max(parts, key=len), re.compile("(.*?)".join(map(re.escape, parts)), re.DOTALL), other)
        for parts, other in sorted(parted, key=lambda entry: -len("".join(entry[0])))
    ]


def _known(sentence: str, catalogue: Catalogue) -> str | None:
    if len(sentence) > _MAX_SENTENCE:
        return None
    # Pydantic's findings, as `field: problem; field: problem`.
    if (named := _FIELD.fullmatch(sentence)) and named[1].islower():
        problem, *others = re.split(r"; (?=[\w.]+: )", named[2], maxsplit=1)
        if said := _known(problem, catalogue):
            return "；".join([f"{named[1]}：{said}", *(_known(rest, catalogue) or rest for rest in others)])
    for fixed, pattern, other in catalogue:
        if fixed in sentence and (match := pattern.fullmatch(sentence)):
            return other.format(*(_filled_in(part, catalogue) for part in match.groups()))
    return None


def _filled_in(part: str, catalogue: Catalogue) -> str:
    """A name or a number stays. A phrase, or a list of phrases, is translated too."""
    items = [_known(item, catalogue) for item in part.split(", ")]
    return "、".join(filter(None, items)) if all(items) else _known(part, catalogue) or part


def translated_phrase(text: str) -> str:
    return _filled_in(text, _catalogue(translation.get_language()))


def translated(text: str) -> str:
    """What is not known, such as another server's own words, stays as it is."""
    catalogue = _catalogue(translation.get_language())
    pieces, said, is_known = sentences(text) if catalogue else [], [], False
    while pieces:
        for count in range(1, min(len(pieces), _MAX_PIECES) + 1):
            english = ". ".join(pieces[:count])
            if not _OPEN_QUOTE.search(english) and (sentence := _known(english, catalogue)):
                said.append(f"{sentence}。")
                pieces, is_known = pieces[count:], True
                break
        else:
            said.append(f"{pieces.pop(0)}. ")
    return "".join(said).strip() if is_known else text
