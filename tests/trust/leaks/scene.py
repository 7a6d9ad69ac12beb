"""A company whose staff see some things, and the hidden things that can be added to it."""

import json
from uuid import uuid4

from tests.sync.synced import unusable_connection
from tests.world import grant

# Admins may see titles and names. Nobody without a grant may see anything else.
TITLE, BODY = "Zqtitle", "Zqbody"
# In lower case, so that a response which only repeats the question holds no marker.
QUERY = "What is the merger budget in zqtitle plan and Lunch Menu?"
KINDS = [
    "collection",
    "document",
    "failed",
    "relation",
    "project",
    "entry",
    "thread",
    "message",
    "memory",
    "feedback",
    "test_question",
    "user",
    "role",
    "key",
    "source",
    "connection",
    "principal",
    "rule",
    "assistant",
    "llm",
    "run",
]


class Scene:
    def __init__(self, world, share, model_url):
        self.model_url = model_url
        self.world, self.owner, self.share = world, world.admin, share
        deals = world.role("deals", "restricted")["id"]
        world.role("staff", capabilities=["curate"])
        self.outsider, self.member = world.user("olga", "staff"), world.user("rita", "deals")
        self.wall = world.collection(
            "Wall", grants=[grant("write", role="everyone"), grant("manage", user="olga")]
        )
        self.handbook = world.collection("Handbook", "everyone")
        text = "The lunch budget is small. See zqtitle plan and Kitchen Rules."
        menu = world.document(self.wall, "Lunch Menu", text, metadata={"kind": "plan"})
        # An earlier version is for writers only.
        rules = world.document(self.handbook, "Kitchen Rules", f"Once it was {BODY}.")
        self.owner.patch(f"/documents/{rules}", text="Wash your hands. The soap budget is fixed.")
        world.document(self.handbook, "Parking", "Cycles go at the back.")
        project = self.owner.post(
            "/projects", name="Canteen", collections=[self.wall], grants=[grant("write", role="everyone")]
        )["id"]
        self.owner.put("/templates/house", body="Be kind.")
        self.owner.put("/intents/house", keywords=["window"])
        self.owner.put("/budget-profiles/house", max_tokens=2000)
        self.open = {
            "collection": self.wall,
            "document": menu,
            "project": project,
            "relation": self.owner.post(f"/documents/{menu}/relations", target=rules)["id"],
            "entry": self._entry(project, "The budget holds."),
            "assistant": self.owner.post("/assistants", name="Help")["id"],
            "user": self.outsider.id,
            "key": str(self.outsider.actor.key_id),
            # Curators see every role.
            "role": deals,
            **self.talk(self.outsider, "What is the lunch budget?", "The lunch budget is small."),
        }
        self.hidden = {"role": deals}
        self.fixed = {"query": QUERY, "rules": rules, "slug": world.slug, "share": str(share)}

    def _entry(self, project, text, **fields):
        return self.owner.post(f"/projects/{project}/entries", kind="decision", text=text, **fields)["id"]

    def talk(self, api, question, conclusion, **fields):
        thread = api.post("/threads", **fields)["id"]
        message = api.post("/answer", query=question, thread=thread)["message"]
        said = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": conclusion}]
        api.post(f"/threads/{thread}/messages", messages=said * 12)
        memory = api.post("/memories", text=conclusion, thread=thread)["id"]
        self.world.settle()
        return {"thread": thread, "message": message, "memory": memory}

    def add_hidden_things(self):
        world, owner, project = self.world, self.owner, self.open["project"]
        vault = world.collection(f"{TITLE} vault", "deals", description=TITLE, sensitivity="confidential")
        text = f"# {BODY} terms\n\nThe merger budget is {BODY}. See Lunch Menu and Parking."
        fields = {"type": "policy", "metadata": {"kind": "plan", "code": BODY}}
        plan = world.document(vault, f"{TITLE} plan", text, external_id=TITLE, **fields)
        owner.patch(f"/documents/{plan}", pinned_for=["everyone"])
        # Among visible ones, hidden in each way that there is. One has a visible document's name.
        world.document(self.wall, f"{TITLE} labelled", text, sensitivity="restricted", **fields)
        world.document(self.wall, "Kitchen Rules", text, inherit_access=False, **fields)
        world.document(self.handbook, f"{TITLE} draft", text, draft=True, **fields)
        owner.delete(f"/documents/{world.document(self.wall, f'{TITLE} deleted', text)}")
        owner.patch(f"/documents/{self.fixed['rules']}", text=text, title=f"{TITLE} next", draft=True)
        failed = owner.upload(f"{TITLE}.txt", b"\n", collection=vault, metadata=json.dumps({"code": BODY}))[
            "id"
        ]
        owner.post(f"/documents/{plan}/relations", target=self.open["document"], label=BODY)
        secret = owner.post(
            "/projects",
            name=f"{TITLE} project",
            objective=BODY,
            collections=[vault],
            grants=[grant(role="deals")],
        )["id"]
        self._entry(secret, f"The merger budget is {BODY}.")
        owner.patch(f"/projects/{project}", collections=[self.wall, vault])
        owner.post("/memories", text=f"The merger budget is {BODY}.", sources=[plan], project=project)
        (self.share / f"{TITLE}.txt").write_text(text)
        source = owner.post("/sources", location=str(self.share), collection=vault)["id"]
        wiki = unusable_connection(world, TITLE)
        talk = self.talk(owner, QUERY, f"The agreed merger budget is {BODY}.", title=BODY)
        world.settle()
        self.hidden |= talk | {
            "test_question": owner.post("/test-questions", question=f"Merger {BODY}?", document=plan)["id"],
            "collection": vault,
            "document": plan,
            "failed": failed,
            "project": secret,
            "source": source,
            "connection": str(wiki.id),
            "principal": str(wiki.principals.get().uuid),
            "entry": self._entry(project, f"The merger budget is {BODY}.", sensitivity="confidential"),
            "relation": owner.post(f"/documents/{self.open['document']}/relations", target=plan, label=BODY)[
                "id"
            ],
            "feedback": owner.post("/feedback", message=talk["message"], comment=f"Is it {BODY}?")["id"],
            "rule": owner.post("/labelling-rules", marking="Eyes only", sensitivity="restricted")["id"],
            "user": self.member.id,
            "key": str(self.member.actor.key_id),
            "llm": owner.post("/llms", name=TITLE, url=self.model_url, model="small")["id"],
            "assistant": owner.post("/assistants", name=TITLE, instructions=TITLE, roles=["admin"])["id"],
        }
        world.settle()
        self.hidden["run"] = owner.post("/test-runs")["id"]
        world.settle()

    def bindings(self, **own):
        """What the cases' names stand for: visible things, then hidden ones. An absent one is a random id."""
        hidden = {kind: self.hidden.get(kind) or str(uuid4()) for kind in KINDS}
        visible = {kind: str(uuid4()) for kind in KINDS} | self.open | own
        fixed = (
            self.fixed
            | {f"hidden_{k}": v for k, v in hidden.items()}
            | {f"open_{k}": v for k, v in visible.items()}
        )
        return [fixed | visible, fixed | hidden]
