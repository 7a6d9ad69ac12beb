import pytest

from jobs.worker import run_next
from knowledge import labelling
from knowledge.labelling import Evidence
from knowledge.models import LabelRule, VersionText
from tests.ingest import files


@pytest.fixture
def rule(world):
    return world.admin.post("/labelling-rules", marking="Confidential", sensitivity="confidential")


def label(world, document):
    return world.admin.get(f"/documents/{document}")["sensitivity"]


@pytest.mark.parametrize(
    ("marking", "own_line", "text", "matches"),
    [
        ("Confidential", False, "**CONFIDENTIAL**", True),
        ("Confidential", False, "C O N F I D E N T I A L", True),
        ("Confidential", False, "Our confidentiality policy", False),
        ("Confidential", False, "This is non-confidential", False),
        ("Internal only", False, "INTERNAL\nONLY", True),
        ("Confidential", True, "Acme - Confidential\n\nThe plan.", True),
        ("Confidential", True, "Do not share confidential data.", False),
        ("机密", False, "【机 密】年度计划", True),
        ("机密", False, "请重置手机密码", False),
        ("机密", False, "非机密文件", False),
    ],
)
def test_marking_counts_as_a_word_however_it_is_set(marking, own_line, text, matches):
    rule = LabelRule(marking=marking, own_line=own_line, sensitivity=2)

    assert bool(Evidence([], VersionText(text=text)).level([rule])) == matches


def test_marked_file_is_never_served_under_the_lower_label(world, library, reader, rule):
    marked = world.admin.upload(
        "plan.docx", files.word("The merger plan.", header="Confidential"), collection=library
    )

    while run_next():
        assert reader.titles("merger plan") == []

    assert (label(world, marked["id"]), world.admin.titles("merger")) == ("confidential", ["plan"])


def test_marked_version_raises_the_document_when_it_starts_to_serve(world, library, reader, rule):
    document = world.document(library, "Plan", "The plan is to grow.")
    world.admin.patch(f"/documents/{document}", text="Confidential: the plan is to merge.", draft=True)
    world.settle()
    assert reader.titles("plan") == ["Plan"]

    world.admin.patch(f"/documents/{document}", draft=False)
    while run_next():
        assert not any("merge" in result["text"] for result in reader.search("plan"))

    assert label(world, document) == "confidential"


@pytest.mark.parametrize(
    "change", [{"title": "Plan (confidential)"}, {"metadata": {"class": "Confidential"}}]
)
def test_marking_that_is_added_later_raises_at_once(world, library, rule, change):
    document = world.document(library, "Plan", "The plan.")

    assert world.admin.patch(f"/documents/{document}", **change)["sensitivity"] == "confidential"


def test_new_rule_reaches_existing_documents_of_its_tenant_and_lowers_none(
    world, new_world, library, monkeypatch
):
    monkeypatch.setattr(labelling, "_VERSIONS_PER_JOB", 2)
    secret = "Log in with password=Tr0ub4dor&3x"
    documents = [world.document(library, "Runbook", secret, settle=False) for _ in range(3)]
    documents += [
        world.document(library, "Higher", secret, sensitivity="restricted"),
        world.document(library, "Plain", "Log in at the desk."),
    ]
    other = new_world()
    foreign = other.document(other.collection("Library"), "Runbook", secret)

    rule = world.admin.post("/labelling-rules", detected="CREDENTIAL", sensitivity="confidential")
    world.settle()
    other.admin.delete(f"/labelling-rules/{rule['id']}", expect=404)
    world.admin.delete(f"/labelling-rules/{rule['id']}")

    assert [label(world, d) for d in documents] == [*["confidential"] * 3, "restricted", "internal"]
    assert label(other, foreign) == "internal"


def test_label_that_a_manager_corrects_lasts_until_the_next_version(world, library, rule):
    document = world.document(library, "Guide", "How to treat confidential papers.")
    world.admin.patch(f"/documents/{document}", sensitivity="internal")
    world.admin.patch(f"/documents/{document}", title="Paper guide")
    world.settle()
    assert label(world, document) == "internal"

    world.admin.patch(f"/documents/{document}", text="How to shred confidential papers.")
    world.settle()

    assert label(world, document) == "confidential"


def test_rules_are_for_admins_and_have_one_condition(world, reader):
    reader.post("/labelling-rules", 403, marking="Secret", sensitivity="restricted")
    reader.get("/labelling-rules", expect=403)
    for condition in ({}, {"marking": "Secret", "detected": "IBAN"}, {"marking": "***"}):
        world.admin.post("/labelling-rules", 400, sensitivity="restricted", **condition)
