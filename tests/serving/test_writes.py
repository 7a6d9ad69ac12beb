"""Long writes let others in, and reads share their commits."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connections

from accounts import group_commit, user_plans
from accounts.audit import audit_read
from accounts.models import ChangeEvent, QueryText, ReadEvent, User
from jobs import overtaking, short_writes
from knowledge.documents.upload import Intake
from knowledge.models import Collection, Document
from tests.web.visitor import Visitor


def import_table(api, kind, text, **fields):
    form = {"file": SimpleUploadedFile("table.csv", text.encode()), **fields}
    return api.send("post", f"/imports/{kind}", form, content_type=None)


def closing(work, *arguments, **options):
    try:
        return work(*arguments, **options)
    finally:
        connections.close_all()


@pytest.mark.transactional
def test_a_revocation_gets_in_during_an_import_and_stops_it(world, monkeypatch):
    monkeypatch.setattr(short_writes, "TRANSACTION_SECONDS", 0)
    other, table = world.user("other", "admin"), "username\n" + "\n".join(f"u{n}" for n in range(5000))

    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(closing, import_table, other, "users", table)
        while not User.objects.filter(username="u0").exists():
            assert not importing.done()
        world.admin.patch(f"/users/{other.id}", roles=[])

    problem, kept = importing.result().json(), User.objects.filter(username__startswith="u").count()
    assert problem["code"] == "import_interrupted" and f"after {kept:,} entries" in problem["detail"]
    assert 0 < kept < 5000


@pytest.fixture
def during_a_bulk(world, monkeypatch):
    """Calls something while a bulk upload is at its second document. Returns how often that began, and its reply."""
    bo = world.user("bo")
    world.collection("Shelf", grants=[{"user": "bo", "permission": "write"}])
    documents = [{"collection": "Shelf", "title": f"Note {n}", "text": "Soup."} for n in range(4)]
    add, titles, has_begun = Intake.add, [], threading.Event()

    def slow_add(intake, data, content):
        titles.append(data.title)
        if len(titles) == 2:
            has_begun.set()
            end = time.monotonic() + slow_add.seconds
            while time.monotonic() < end and not overtaking._is_urgent_one_waiting():
                time.sleep(0.01)
        return add(intake, data, content)

    def run(meanwhile, seconds=20):
        slow_add.seconds = seconds
        with ThreadPoolExecutor(1) as pool:
            adding = pool.submit(closing, bo.send, "post", "/documents/bulk", {"documents": documents})
            assert has_begun.wait(20)
            meanwhile()
        return titles.count("Note 0"), adding.result()

    monkeypatch.setattr(Intake, "add", slow_add)
    return run


def revoke_all(world):
    world.admin.put(f"/collections/{Collection.objects.get().id}/grants", grants=[])


@pytest.mark.transactional
def test_a_change_overtakes_a_bulk_upload_which_is_then_stored_once(world, during_a_bulk):
    starts, reply = during_a_bulk(lambda: world.collection("Other"))

    assert starts > 1 and reply.status_code == 202
    assert Document.objects.count() == ChangeEvent.objects.filter(action="document.create").count() == 4


@pytest.mark.transactional
def test_a_revocation_that_overtakes_a_bulk_upload_holds_for_it(world, during_a_bulk):
    _, reply = during_a_bulk(lambda: revoke_all(world))

    assert reply.status_code == 404 and not Document.objects.exists()


@pytest.mark.transactional
def test_a_bulk_upload_finishes_once_its_patience_is_over(world, during_a_bulk, monkeypatch):
    monkeypatch.setattr(overtaking, "PATIENCE_SECONDS", 0)

    starts, reply = during_a_bulk(lambda: revoke_all(world))

    assert (starts, reply.status_code, Document.objects.count()) == (1, 202, 4)


@pytest.mark.transactional
def test_another_upload_does_not_overtake_a_bulk_upload(world, during_a_bulk):
    starts, _ = during_a_bulk(lambda: world.admin.upload("a.txt", b"Tea.", collection="Shelf"), seconds=0.3)

    assert (starts, Document.objects.count()) == (1, 5)


@pytest.mark.transactional
def test_a_change_overtakes_from_behind_another_writer(world, during_a_bulk):
    with ThreadPoolExecutor(1) as pool:

        def meanwhile():
            pool.submit(closing, world.admin.upload, "a.txt", b"Tea.", collection="Shelf")
            time.sleep(0.3)
            world.collection("Other")

        starts, _ = during_a_bulk(meanwhile)

    assert starts > 1 and Document.objects.count() == 5


@pytest.mark.transactional
def test_a_form_of_the_console_overtakes_a_bulk_upload(world, during_a_bulk):
    admin, revoke = Visitor(world.admin), f"/grants/collection/{Collection.objects.get().id}/remove"

    starts, _ = during_a_bulk(lambda: admin.post(revoke, user="bo", csrfmiddlewaretoken="form"))

    assert starts > 1


def test_an_admin_can_hand_over_to_someone_further_down_the_file(world, monkeypatch):
    monkeypatch.setattr(short_writes, "TRANSACTION_SECONDS", 0)
    monkeypatch.setattr(user_plans, "USERS_PER_STATEMENT", 1)

    response = import_table(world.admin, "users", "username,active,roles\nroot,no,\nana,yes,\nbo,yes,admin")

    assert (response.json()["created"], response.json()["updated"]) == (2, 1)
    assert set(User.objects.filter(is_active=True).values_list("username", flat=True)) == {"ana", "bo"}


def test_rows_that_clash_only_with_each_other_import_nothing(world):
    response = import_table(world.admin, "users", "username,email\nana,a@example.com\nA@example.com,")

    assert [row["row"] for row in response.json()["errors"]] == [3]
    assert User.objects.count() == 1


def test_a_bad_faq_after_many_transactions_still_imports_nothing(world, monkeypatch):
    monkeypatch.setattr(short_writes, "TRANSACTION_SECONDS", 0)
    table = f"question,answer,external_id\nOne?,Yes,a\nTwo?,Yes,b\nThree?,Yes,{'c' * 2000}"

    response = import_table(world.admin, "faqs", table, collection=world.collection("Help"))

    assert [row["row"] for row in response.json()["errors"]] == [4]
    assert not Document.objects.exists()


@pytest.mark.parametrize(("rows", "limit"), [(30_000, "10,000"), (2_000_001, "2,000,000")])
def test_a_table_far_past_the_limit_is_refused_before_its_end_is_read(world, rows, limit):
    response = import_table(world.admin, "users", "username\n" + "a\n" * rows + '"never closed')

    assert response.status_code == 413 and limit in response.json()["detail"]


@pytest.mark.transactional
@pytest.mark.parametrize("one_is_bad", [False, True])
def test_reads_that_come_during_a_commit_share_the_next_and_fail_alone(world, monkeypatch, one_is_bad):
    actor, insert, sizes = world.admin.actor, group_commit._insert, []
    joined, first_commit = threading.Semaphore(0), threading.Event()

    def slow_insert(alias, rows):
        sizes.append(len(rows))
        if len(sizes) == 1:
            first_commit.set()
            assert all(joined.acquire(timeout=20) for _ in range(5))
        insert(alias, rows)

    def read(number):
        detail = {"unstorable": object()} if one_is_bad and number == 3 else {}
        event = audit_read(actor=actor, action="search", documents=[], query=f"q{number}", **detail)
        return ReadEvent.objects.filter(id=event).exists()

    monkeypatch.setattr(group_commit, "_insert", slow_insert)
    monkeypatch.setattr(group_commit, "give_way", joined.release)
    with ThreadPoolExecutor(5) as pool:
        reads = [pool.submit(closing, read, 0)]
        first_commit.wait(20)
        reads += [pool.submit(closing, read, number) for number in range(1, 5)]

    assert sizes[:2] == [2, 8]
    assert [not each.exception() and each.result() for each in reads] == [True] * 3 + [not one_is_bad, True]
    assert QueryText.objects.count() == 5 - one_is_bad
