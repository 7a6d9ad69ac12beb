"""A passage's text as the indexes, and readers without `unmask`, get it."""

from knowledge.models import Passage
from knowledge.sensitivity.masking import apply_masks

HEADING_SEPARATOR = " › "


def masked_passage(passage: Passage, *, contacts: bool) -> tuple[str, str]:
    """The heading path and the text."""
    return (
        apply_masks(passage.heading, passage.heading_findings, contacts=contacts),
        apply_masks(passage.text, passage.findings, contacts=contacts),
    )


def passage_header(title: str, heading: str) -> str:
    """The title and heading path, without the title twice when the text opens with it."""
    if heading == title or heading.startswith(title + HEADING_SEPARATOR):
        return heading
    return HEADING_SEPARATOR.join(filter(None, (title, heading)))
