"""From a version's original to its text and passages."""

import re
import time
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from uuid import UUID

from django.db import transaction

from jobs.timing import timed
from knowledge.access.sets import mark_unindexed
from knowledge.documents.originals import local_copy
from knowledge.documents.publishing import version_title
from knowledge.documents.versions import request_build
from knowledge.ingest.keywords import missing_keywords
from knowledge.ingest.options import version_options
from knowledge.ingest.parsing import READER_REVISION, Parsed, ParseError, parse_file
from knowledge.ingest.parsing.web.markdown import with_comments_blanked
from knowledge.ingest.passages import split_passages
from knowledge.ingest.vectors import embed_passages, vectors_save
from knowledge.labelling import Evidence, version_label
from knowledge.models import Document, KnowledgeBase, LabelRule, Passage, PassageVector, Version, VersionText
from knowledge.plain_text import is_plain, without_structure
from knowledge.pointers import pointers_follow
from knowledge.sensitivity.masking import Finding, find_sensitive, mask
from knowledge.sensitivity.passages import HEADING_SEPARATOR

_GATHER_SECONDS = 2
_FIRST_HEADING = re.compile(r"\s*# +([^\n]{1,1000})")


@dataclass
class Build:
    version: Version
    title: str
    passages: list[Passage]
    # None when the version has been built before, and only its vectors need a second look.
    content: VersionText | None


def versions_build(version_ids: Sequence[UUID | str]) -> None:
    versions = Version.objects.filter(id__in=version_ids).exclude(status=Version.Status.FAILED)
    versions.filter(status=Version.Status.QUEUED).update(status=Version.Status.PROCESSING)
    rows = versions.select_related("document__collection", "content").order_by("document", "number")
    builds: list[Build] = []
    started = time.monotonic()
    for version in rows:
        try:
            builds.append(_prepare(version))
        except ParseError as error:
            version_fail(version.id, error.code, error.detail)
        # Small documents share a transaction, but neither wait for a run of slow ones nor pile up in memory.
        if time.monotonic() - started > _GATHER_SECONDS:
            _finish(builds)
            builds, started = [], time.monotonic()
    _finish(builds)


def _finish(all_builds: list[Build]) -> None:
    by_tenant: dict[UUID, list[Build]] = {}
    for build in all_builds:
        by_tenant.setdefault(build.version.document.tenant_id, []).append(build)
    for tenant_id, builds in by_tenant.items():
        space = KnowledgeBase.of(tenant_id).vector_space
        # First, because a rule may put a text above what the embedder may get.
        rules = set(LabelRule.objects.filter(tenant=tenant_id))
        _label(builds, rules)
        vectors = embed_passages(
            space,
            [(build.version.document, build.title, build.passages) for build in builds],
            {build.version.id: build.version.sensitivity for build in builds if build.content},
        )
        _commit(tenant_id, space, rules, builds, vectors)


def _label(builds: list[Build], rules: set[LabelRule]) -> None:
    for build in builds:
        if rules and build.content:
            evidence = Evidence.of(build.version, build.title, build.content)
            build.version.sensitivity = max(build.version.sensitivity, evidence.level(rules))


@transaction.atomic
def version_fail(version_id: UUID | str, code: str, detail: str) -> None:
    failed = Version.objects.filter(id=version_id, built=False)
    for version in list(failed.select_related("document")):
        tenant_id = version.document.tenant_id
        KnowledgeBase.lock(tenant_id)
        if failed.update(
            status=Version.Status.FAILED,
            error_code=code,
            error_detail=mask(detail, True),
            reader_revision=READER_REVISION,
        ):
            version_label(version, Evidence.of(version).level(LabelRule.objects.filter(tenant=tenant_id)))


def _prepare(version: Version) -> Build:
    if not version.built:
        return version_read(version)
    title = version_title(version.document, version)
    return Build(version, title, list(version.passages.order_by("ordinal")), None)


def version_read(version: Version, parsed: Parsed | None = None) -> Build:
    """From its original, unless a reading is given. Nothing is saved before `readings_store`."""
    document = version.document
    title = version_title(document, version)
    parsed = parsed or _parse(version)
    # Examined whole: a label, a table's header or the start of a key may lie in another passage.
    findings = find_sensitive(parsed.text)
    as_typed = not version.file and is_plain(version.metadata)
    shown = parsed if version.file or as_typed else with_comments_blanked(parsed.text)
    served = [finding for finding in findings if shown.text[finding.start : finding.end].strip()]
    passages = []
    for ordinal, cut in enumerate(
        split_passages(without_structure(shown.text) if as_typed else shown.text, parsed.places)
    ):
        passage = Passage(document=document, version=version, ordinal=ordinal)
        passage.text, passage.findings = _excerpt(shown.text, served, cut.ranges, "\n")
        passage.heading, passage.heading_findings = _excerpt(
            shown.text, served, cut.heading_ranges, HEADING_SEPARATOR
        )
        if cut.place:
            passage.place_kind, passage.place_label = cut.place.kind, mask(cut.place.label, True)
        passages.append(passage)
    if not passages:
        raise ParseError("unreadable", "The document holds no text.")
    passages[0].keywords = missing_keywords(parsed.metadata, passages) or None
    version.warnings = [mask(warning, True) for warning in shown.warnings]
    places = [astuple(place) for place in parsed.places]
    content = VersionText(version_id=version.id, text=parsed.text, findings=findings, places=places)
    if version.title_is_guess and parsed.title:
        title = parsed.title.strip()[:1000]
    return Build(version, title, passages, content)


@timed("ingest", "parse")
def _parse(version: Version) -> Parsed:
    if not version.file:
        heading = _FIRST_HEADING.match(with_comments_blanked(version.content.text).text)
        return Parsed(version.content.text, heading[1] if heading else None, [], [])
    with local_copy(version) as path:
        return parse_file(path, version.filename, version_options(version))


def _excerpt(
    text: str, findings: Sequence[Finding], ranges: Sequence[tuple[int, int]], separator: str
) -> tuple[str, list[Finding]]:
    """The ranges joined, with the findings that touch them moved to their new offsets."""
    moved, offset = [], 0
    for start, end in ranges:
        index = bisect_right(findings, start, key=lambda finding: finding.end)
        while index < len(findings) and (finding := findings[index]).start < end:
            shift = offset - start
            moved.append(
                Finding(max(finding.start, start) + shift, min(finding.end, end) + shift, finding.kind)
            )
            index += 1
        offset += end - start + len(separator)
    return separator.join(text[start:end] for start, end in ranges), moved


@timed("ingest", "store")
@transaction.atomic
def _commit(
    tenant_id: UUID,
    space: str,
    rules: set[LabelRule],
    builds: list[Build],
    vectors: list[list[PassageVector]],
) -> None:
    if KnowledgeBase.lock(tenant_id).vector_space != space:  # The model was switched meanwhile.
        request_build(build.version.id for build in builds)
        return
    _label(builds, set(LabelRule.objects.filter(tenant=tenant_id)) - rules)
    current = Version.objects.select_related("document__collection").in_bulk(
        [build.version.id for build in builds]
    )
    fresh, kept_vectors = [], []
    for build, its_vectors in zip(builds, vectors, strict=True):
        version = current.get(build.version.id)
        if version is None:
            continue  # Deleted meanwhile.
        if build.content and version.built:
            request_build([version.id])  # Another worker was quicker, perhaps with an older title.
            continue
        document, as_read = version.document, build.version.document
        if build.content and version.title_is_guess:
            _adopt_title(document, version, build.title)
        elif not build.content:  # Vectors that a model switch has made ahead are out of date too.
            PassageVector.objects.filter(passage__version=version).exclude(space=space).delete()
        used = (build.title, as_read.collection.mask_contacts)
        is_current = used == (version_title(document, version), document.collection.mask_contacts)
        if not is_current or (not build.content and _has_other_questions(build)):
            request_build([version.id])
        kept_vectors += its_vectors
        if build.content:
            fresh.append(build)
    readings_store(fresh)
    vectors_save(kept_vectors)
    for build in fresh:
        version_label(build.version, build.version.sensitivity)
    mark_unindexed(tenant_id, {version.document_id for version in current.values()})


def readings_store(builds: Sequence[Build]) -> None:
    """For versions that have no passages. Call under the knowledge base's lock."""
    VersionText.objects.bulk_create(
        [build.content for build in builds if build.content],
        update_conflicts=True,
        unique_fields=["version"],
        update_fields=["text", "findings", "places"],
    )
    Passage.objects.bulk_create([passage for build in builds for passage in build.passages], batch_size=500)
    Version.objects.filter(id__in=[build.version.id for build in builds]).update(
        built=True, reader_revision=READER_REVISION, warnings=[]
    )
    Version.objects.bulk_update([build.version for build in builds if build.version.warnings], ["warnings"])
    pointers_follow({build.version.document_id for build in builds})


def _has_other_questions(build: Build) -> bool:
    asked = build.version.passages.filter(questions__isnull=False).values_list("id", "questions")
    return dict(asked) != {passage.id: passage.questions for passage in build.passages if passage.questions}


def _adopt_title(document: Document, version: Version, title: str) -> None:
    if title == version_title(document, version):
        return
    version.found_title = title
    version.save(update_fields=["found_title"])
    if document.title_is_guess and not document.serving_version_id:
        document.title = title
        document.refresh_masks()
        document.save(update_fields=["title", "masked_title"])
