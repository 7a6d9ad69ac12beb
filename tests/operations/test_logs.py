import json
import logging

import pytest
from django.test import Client

from knowgate.operations.logs import LineFormatter, TextFormatter
from tests.operations.logs import logged

SECRET = "Canary"


def fail_quoting(text):
    try:
        raise KeyError(text)
    except KeyError as error:
        raise ValueError(f"cannot handle {text}") from error


def test_a_request_has_one_line_with_its_id_and_no_text(world):
    with logged() as log:
        response = world.admin.send("get", "/documents", {"title": SECRET})
        Client().get(f"/no/such/{SECRET}")
        Client().get("/healthz")

    listing, unmatched = map(json.loads, log.getvalue().splitlines())
    assert listing["request_id"] == response["X-Request-ID"] != unmatched["request_id"]
    assert (listing["route"], listing["status"], listing["user"]) == (
        "/api/v1/documents",
        200,
        world.admin.id,
    )
    assert SECRET not in log.getvalue()


@pytest.mark.parametrize(
    ("sent", "kept"), [("trace-0123456789", True), ('"} forged', False), ("x" * 999, False)]
)
def test_a_callers_own_id_is_kept_if_it_is_plain(world, sent, kept):
    assert (world.admin.send("get", "/me", headers={"X-Request-ID": sent})["X-Request-ID"] == sent) is kept


@pytest.mark.parametrize("formatter", [LineFormatter(), TextFormatter()])
def test_a_failure_is_logged_with_its_stack_and_without_its_message(world, monkeypatch, formatter):
    world.document(world.collection("Shelf"), "Plan", SECRET, settle=False)
    monkeypatch.setattr("knowledge.ingest.building.split_passages", lambda text, _: fail_quoting(text))
    monkeypatch.setattr("knowledge.retrieval.search.scope_for", lambda *_: fail_quoting(SECRET))

    with logged(formatter) as log:
        world.settle()
        response = world.admin.send("post", "/search", {"query": SECRET})

    assert response.status_code == 500
    assert all(
        word in log.getvalue() for word in ("KeyError", "ValueError", "fail_quoting", "knowledge.build")
    )
    assert response["X-Request-ID"] in log.getvalue()
    assert SECRET not in log.getvalue() + response.content.decode()


def test_messages_of_the_installations_own_errors_stay_and_others_can_be_asked_for():
    with logged() as usual, logged(LineFormatter(error_messages=True)) as full:
        logging.getLogger("any").warning("%s, %s", OSError(28, "No space left on device"), ValueError(SECRET))

    assert "No space left" in usual.getvalue() and SECRET not in usual.getvalue()
    assert SECRET in full.getvalue()
