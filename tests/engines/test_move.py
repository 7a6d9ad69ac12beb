"""The procedure in docs/scaling.md, from a running embedded installation to every server."""

import pytest

from tests.engines.installation import Installation, empty_servers

pytestmark = pytest.mark.services

QUESTION = "Who approves under the Annual Leave Policy?"
ORIGINAL = "员工每年有十五天年假。".encode()


def found(api):
    return [(hit["document"]["id"], hit["text"], set(hit["legs"])) for hit in api.search(QUESTION)]


def test_moving_keeps_keys_access_results_and_files(tmp_path):
    with empty_servers() as servers:
        with Installation(tmp_path) as embedded:
            admin = embedded.serve(embedded.init())
            admin.post("/roles", name="finance")
            alice = admin.user("alice")
            handbook, budgets = admin.collection("Handbook"), admin.collection("Budgets", "finance")
            texts = [
                (handbook, "Annual Leave Policy", "Leave is approved as the Approval Matrix says."),
                (handbook, "Approval Matrix", "Line managers sign."),
                (budgets, "Leave Budget", "Who approves annual leave costs is secret."),
            ]
            documents = [admin.post("/documents", collection=c, title=t, text=text) for c, t, text in texts]
            upload = {"data": {"collection": handbook}, "files": {"file": ("年假.txt", ORIGINAL)}}
            uploaded = admin.call("POST", "/documents", **upload)
            admin.wait_until_ready(*documents, uploaded)
            thread = alice.post("/threads")["id"]
            alice.post("/context", query=QUESTION, thread=thread, max_tokens=4000)
            before, messages = found(alice), alice.get(f"/threads/{thread}/messages")
            windows = len(embedded.embedders())

            assert "Stop `knowgate serve`" in embedded.run("move", succeeds=False, **servers).stderr

        with Installation(tmp_path, servers) as moved:
            problems = moved.problems()
            assert "knowgate move" in problems["Records"]
            assert problems.keys() == {"Records", "Celery workers", "Scheduler"}
            assert "rows to PostgreSQL" in moved.run("move").stdout
            assert "no records were copied" in moved.run("move").stdout
            assert len(moved.embedders()) == windows
            moved.remove("originals", "indexes", "*.sqlite3*")
            moved.run("verify")

            admin = moved.serve(admin.key)
            alice = admin.as_key(alice.key)
            assert found(alice) == before
            assert {id for id, _, _ in before} >= {documents[0]["id"], documents[1]["id"]}
            assert documents[2]["id"] not in {id for id, _, _ in before}
            assert alice.get(f"/threads/{thread}/messages") == messages
            assert alice.client.get(f"/documents/{uploaded['id']}/file").content == ORIGINAL
            admin.wait_until_ready(
                admin.post("/documents", collection=handbook, title="New", text="Ids go on.")
            )
