import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from jobs.apps import discover_handlers
from jobs.models import Job
from jobs.queue import claim
from jobs.worker import run_next
from knowgate.operations.verify.versions import check_versions
from knowledge.documents import versions
from knowledge.models import Version
from tests.ingest import files
from tests.world import grant

OLD, NEW = "Annual leave is ten days.", "Annual leave is twenty days."


def served(api, query="annual leave", **options):
    return [result["text"] for result in api.search(query, **options)]


@pytest.fixture
def path(world, library):
    return f"/documents/{world.document(library, 'Leave', OLD, external_id='leave')}"


@pytest.mark.parametrize("leg", ["bm25", "dense"])
def test_exactly_one_version_serves_after_every_job(world, library, reader, path, leg):
    again = world.admin.post("/documents", collection=library, external_id="leave", text=NEW)
    assert (f"/documents/{again['id']}", again["version"], again["title"]) == (path, 2, "Leave")

    seen = [served(reader, legs=[leg])]
    while run_next():
        seen.append(served(reader, legs=[leg]))
        assert (seen[-1] == [NEW]) == (reader.get(path)["status"] == "ready")

    assert seen[0] == [OLD] and seen[-1] == [NEW]
    assert all(texts in ([OLD], [NEW]) for texts in seen)


def test_old_version_goes_on_serving_when_the_new_one_fails(world, library, reader, path):
    world.admin.upload("leave.pdf", b"%PDF-1.4 cut short", collection=library, external_id="leave")
    world.settle()

    document = world.admin.get(path)
    assert (document["status"], document["error"]["code"]) == ("failed", "unreadable")
    assert (document["version"], document["serving_version"]) == (2, 1)
    assert served(reader) == [OLD]


def test_only_changed_passages_are_embedded_again(world, library, embedded):
    sections = [f"# Part {n}\n\n" + f"Rule {n} applies to all staff. " * 12 for n in range(200)]
    document = world.document(library, "Rules", "\n\n".join(sections))
    assert len(embedded) == 200
    assert "Rule 170 " in served(world.admin, "rule 170 part 170", legs=["dense"])[0]
    embedded.clear()

    sections[5] = "# Part 5\n\nOtters may use the canteen."
    world.admin.patch(f"/documents/{document}", text="\n\n".join(sections))
    world.settle()

    assert ["Otters" in window for window in embedded] == [True]


def test_history_is_for_writers_and_a_version_can_be_restored(world, reader, path, embedded):
    upload = {"file": SimpleUploadedFile("leave.docx", files.word(NEW))}
    world.admin.call("post", f"{path}/versions", upload, content_type=None)
    world.settle()
    assert served(reader) == [NEW]
    assert world.admin.get(f"{path}/text", version=1)["text"] == OLD
    reader.get(f"{path}/text", version=1, expect=404)
    reader.get(f"{path}/versions", expect=403)
    reader.post(f"{path}/versions/1/restore", expect=403)
    embedded.clear()

    for number, text in ((1, OLD), (2, NEW)):
        world.admin.post(f"{path}/versions/{number}/restore")
        world.settle()
        assert served(reader) == [text]

    history = world.admin.get(f"{path}/versions")["results"]
    assert sorted((v["number"], v["filename"], v["serving"]) for v in history) == [
        (1, "", False),
        (2, "leave.docx", False),
        (3, "", False),
        (4, "leave.docx", True),
    ]
    assert not embedded


def test_versions_posted_in_a_row_end_with_the_last(world, library, reader):
    for text in (OLD, "Annual leave is twelve days.", NEW):
        world.document(library, "Leave", text, external_id="leave", settle=False)
    world.settle()

    assert served(reader) == [NEW]
    assert set(Version.objects.values_list("status", flat=True)) == {"ready"}


def test_draft_of_a_published_document_waits_with_its_title(world, reader, path):
    world.admin.patch(path, text=NEW, title="Leave (revised)", draft=True)
    world.settle()
    assert served(reader) == [OLD]
    assert [reader.get(path)[field] for field in ("title", "version", "draft")] == ["Leave", 1, False]

    world.admin.patch(path, draft=False)
    world.settle()

    assert (served(reader), reader.get(path)["title"]) == ([NEW], "Leave (revised)")


def test_dated_version_takes_over_on_its_date(world, reader, path):
    world.admin.patch(path, text=NEW, valid_from="2999-01-01")
    world.settle()
    assert served(reader) == [OLD]

    # The gate asks the database's clock, so the date is moved and not the time.
    now = timezone.now()
    Version.objects.filter(number=2).update(starts_at=now, valid_from=now)
    assert Job.objects.filter(kind=versions.START_JOB, run_at__year=2999).update(run_at=now) == 1
    world.settle()

    assert served(reader) == [NEW]


def test_lower_label_opens_the_new_text_and_never_the_old(world, library):
    writer = world.user("wendy")
    grants = [grant("write", user="wendy")]
    path = f"/documents/{world.document(library, 'Leave', OLD, sensitivity='restricted', grants=grants)}"

    world.admin.patch(path, text=NEW, sensitivity="internal")
    assert served(writer) == []
    world.settle()
    assert served(writer) == [NEW]
    writer.get(f"{path}/text", version=1, expect=404)
    writer.post(f"{path}/versions/1/restore", expect=404)

    world.admin.post(f"{path}/versions/1/restore")
    world.settle()
    assert (served(writer), world.admin.get(path)["sensitivity"]) == ([], "restricted")


def test_files_go_past_a_pdf_that_another_worker_is_still_reading(world, library):
    slow = world.admin.upload("scan.pdf", files.pdf(OLD), collection=library)
    quick = world.admin.upload("note.txt", OLD.encode(), collection=library)

    discover_handlers()
    assert claim()
    world.settle()

    assert [world.admin.get(f"/documents/{d['id']}")["status"] for d in (slow, quick)] == ["queued", "ready"]


def test_fault_in_one_build_stops_no_other_and_leaves_none_processing(world, library):
    lost, fine = (world.admin.upload(f"{name}.txt", OLD.encode(), collection=library) for name in "ab")
    original = Version.objects.get(document__uuid=lost["id"]).file
    default_storage.delete(original)

    while Job.objects.filter(state=Job.State.QUEUED).update(run_at=timezone.now()):
        world.settle()

    assert world.admin.get(f"/documents/{fine['id']}")["status"] == "ready"
    assert world.admin.get(f"/documents/{lost['id']}")["error"]["code"] == "internal_error"
    default_storage.save(original, SimpleUploadedFile("a", OLD.encode()))
    world.admin.post(f"/documents/{lost['id']}/retry")
    world.settle()
    assert world.admin.get(f"/documents/{lost['id']}")["status"] == "ready"


@pytest.mark.parametrize(
    ("name", "make", "place", "heading"),
    [
        ("a.pdf", lambda: files.pdf("Cover", OLD), ("page", "2"), ""),
        (
            "a.pptx",
            lambda: files.saved(files.slides(("A", "b", ""), ("Leave", OLD, ""))),
            ("slide", "2"),
            "Leave",
        ),
        (
            "a.xlsx",
            lambda: files.saved(files.workbook(A=[["a"]], HR=[["Rule"], [OLD]])),
            ("sheet", "HR"),
            "HR",
        ),
    ],
)
def test_result_cites_its_place_and_heading(world, library, reader, name, make, place, heading):
    world.admin.upload(name, make(), collection=library)
    world.settle()

    passage = reader.search("annual leave")[0]["passage"]

    assert (passage["location"], passage["heading"]) == (" ".join(place), heading)


def arrive(world, year):
    """The gate asks the database's clock, so the date is moved and not the time."""
    now = timezone.now()
    Version.objects.filter(starts_at__year=year).update(starts_at=now, valid_from=now)
    Job.objects.filter(kind=versions.START_JOB, run_at__year=year).update(run_at=now)
    world.settle()


def states(world, path):
    assert check_versions(world.tenant.id).problems == []
    return {each["number"]: each["state"] for each in world.admin.get(f"{path}/versions")["results"]}


def test_a_correction_serves_today_and_leaves_the_scheduled_version_alone(world, reader, path):
    world.admin.patch(path, text=NEW, title="Leave from 2999", valid_from="2999-01-01")
    world.admin.patch(path, text="Annual leave is eleven days.")
    world.settle()

    assert (served(reader), reader.get(path)["title"]) == (["Annual leave is eleven days."], "Leave")
    assert states(world, path) == {1: "ended", 3: "serving", 4: "scheduled"}
    assert (world.admin.get(path)["scheduled_for"][:10], reader.get(path)["scheduled_for"]) == (
        "2999-01-01",
        None,
    )
    arrive(world, 2999)
    assert (served(reader), reader.get(path)["title"]) == ([NEW], "Leave from 2999")


def test_versions_serve_in_the_order_of_their_dates(world, reader, path):
    world.admin.patch(path, text=NEW, valid_from="2999-01-01")
    world.admin.patch(path, text="Annual leave is twelve days.", valid_from="2998-01-01")
    world.settle()

    arrive(world, 2998)
    assert served(reader) == ["Annual leave is twelve days."]
    arrive(world, 2999)
    assert served(reader) == [NEW]


def test_sending_the_scheduled_text_again_does_not_publish_it_early(world, reader, path):
    world.admin.patch(path, text=NEW, valid_from="2999-01-01")
    world.admin.patch(path, text=NEW)
    world.settle()

    assert served(reader) == [OLD]


def test_access_meant_for_the_scheduled_text_opens_neither_a_correction_nor_what_stays(world):
    outsider = world.user("otto")
    path = f"/documents/{world.document(world.collection('Closed'), 'Leave', OLD)}"
    world.admin.patch(path, text=NEW, valid_from="2999-01-01", grants=[grant(user="otto")])
    world.admin.patch(path, text="Annual leave is eleven days.")
    world.settle()
    assert served(outsider) == []

    assert world.admin.delete(f"{path}/versions/4", 409)["code"] == "would_open"
    world.admin.delete(f"{path}/versions/4?allow_wider=true")
    world.settle()

    assert served(outsider) == ["Annual leave is eleven days."]


def test_a_scheduled_version_can_be_moved_or_cancelled(world, reader, path):
    world.admin.patch(path, text=NEW, valid_from="2999-01-01")
    world.admin.patch(f"{path}/versions/2", valid_from="2998-01-01")
    reader.delete(f"{path}/versions/2", 403)
    world.admin.delete(f"{path}/versions/1", 409)
    world.admin.delete(f"{path}/versions/2")
    arrive(world, 2998)
    assert (served(reader), states(world, path)) == ([OLD], {1: "serving", 2: "cancelled"})

    world.admin.patch(path, text="Annual leave is twelve days.", valid_from="2999-01-01")
    world.admin.patch(f"{path}/versions/3", valid_from=None)
    world.settle()

    assert served(reader) == ["Annual leave is twelve days."]
    assert states(world, path) == {1: "ended", 2: "cancelled", 3: "serving"}


@pytest.mark.parametrize("ending", [{"valid_until": "2001-01-01"}, {"archived": True}])
def test_an_upload_brings_an_ended_document_back_and_never_its_old_text(world, library, reader, path, ending):
    world.admin.patch(path, **ending)

    world.admin.upload("leave.txt", NEW.encode(), collection=library, external_id="leave")

    while run_next():
        assert served(reader) in ([], [NEW])
    assert served(reader) == [NEW]


def test_an_archived_document_stays_so_when_edited_or_archived_again(world, library, reader, path):
    world.admin.patch(path, archived=True, text=NEW)
    world.admin.patch(path, text=OLD)
    world.admin.upload("leave.txt", NEW.encode(), collection=library, external_id="leave")
    world.admin.patch(path, archived=True)
    world.settle()

    assert served(reader) == []
