from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.utils import timezone

from accounts.models import ChangeEvent, PasswordLink
from jobs.models import Job
from tests.ingest.test_imports import send

PASSWORD = "correct horse battery"


def link(world, user, **options):
    return urlsplit(world.admin.post(f"/users/{user.id}/password-link", **options)["url"]).path


def choose(path, password=PASSWORD):
    return Client().post(path, {"password": password, "again": password}).status_code


def signs_in(world, name, password=PASSWORD):
    return Client().post(f"/t/{world.slug}", {"username": name, "password": password}).status_code == 302


def test_a_link_works_once_and_is_not_used_up_by_a_look_or_a_weak_password(world, ann):
    path = link(world, ann)

    assert [Client().get(path).status_code, choose(path, "short"), choose(path)] == [200, 400, 302]
    assert choose(path, "another long password") == 410
    assert signs_in(world, "ann")
    stored = [*PasswordLink.objects.values(), *ChangeEvent.objects.values(), *Job.objects.values()]
    assert path.rpartition("/")[2] not in repr(stored)


@pytest.mark.parametrize(
    "ending", ["expiry", "newer link", "password", "address", "deactivation", "demotion"]
)
def test_a_link_ends_when_its_reason_does(world, ann, ending):
    maker = world.user("otto", "admin")
    path = urlsplit(maker.post(f"/users/{ann.id}/password-link")["url"]).path
    user = f"/users/{ann.id}"

    {
        "expiry": lambda: PasswordLink.objects.update(expires_at=timezone.now()),
        "newer link": lambda: link(world, ann),
        "password": lambda: world.admin.patch(user, password="set by an admin"),
        "address": lambda: world.admin.patch(user, email="lee@example.com"),
        "deactivation": lambda: [world.admin.patch(user, is_active=active) for active in (False, True)],
        "demotion": lambda: world.admin.patch(f"/users/{maker.id}", roles=[]),
    }[ending]()

    assert choose(path) == 410


def test_only_admins_make_links_and_only_for_people(world, ann):
    ann.post(f"/users/{ann.id}/password-link", 403)
    world.admin.post(f"/users/{world.user('bot', kind='agent').id}/password-link", 409)


def test_asking_for_a_reset_tells_nothing_and_mails_only_those_with_a_password(world, ann, mailbox):
    world.user("bo", email="bo@example.com", password="the forgotten one")

    replies = [
        Client(headers={"Accept-Language": "zh"}).post(
            f"/t/{world.slug}/forgotten", {"username": name}, follow=True
        )
        for name in ("bo", "BO@example.com", "ann", "nobody")
    ]
    world.settle()

    assert len({len(reply.content) for reply in replies}) == 1
    assert [mail["To"] for mail in mailbox.mails] == ["bo@example.com"]
    assert "只能使用一次" in mailbox.of("bo@example.com")[0]
    assert PasswordLink.objects.get().expires_at < timezone.now() + timedelta(minutes=61)
    assert signs_in(world, "bo", "the forgotten one")
    assert choose(mailbox.link_for("bo@example.com")) == 302
    assert not signs_in(world, "bo", "the forgotten one")


def test_an_import_invites_its_newcomers_by_mail_or_by_link(world, mailbox):
    table = "username,email\nroot,root@example.com\nana,ana@example.com\nbo,\n"

    assert send(world.admin, "users", table, invite=True, dry_run=True)["invitations"] == []
    invited = send(world.admin, "users", table, invite=True)["invitations"]
    world.settle()

    assert [(each["user"], bool(each["url"])) for each in invited] == [("ana", False), ("bo", True)]
    assert [choose(mailbox.link_for("ana@example.com")), choose(urlsplit(invited[1]["url"]).path)] == [
        302,
        302,
    ]
    assert len(mailbox.mails) == 1


def test_a_mail_that_cannot_be_sent_needs_attention(world, ann, mailbox):
    mailbox.refused.add("ann@example.com")
    world.admin.post(f"/users/{ann.id}/password-link")

    while Job.objects.filter(kind="accounts.mail_password_link", state="queued").update(
        run_at=timezone.now()
    ):
        world.settle()

    [group] = world.admin.get("/attention")["results"]
    assert (group["kind"], group["items"][0]["name"]) == ("failed_mail", "ann@example.com")
