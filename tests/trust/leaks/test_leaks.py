"""Every route, page and adapter, as people from whom things are hidden."""

import json
import re
from collections import defaultdict
from difflib import unified_diff
from string import Template
from uuid import uuid4

import pytest
from django.urls import URLResolver, get_resolver, resolve

from knowgate.adapters.mcp.protocol import TOOLS
from tests.context.fake_llm import serving
from tests.operations.logs import logged
from tests.trust.leaks.scene import BODY, QUERY, TITLE, Scene
from tests.trust.leaks.visiting import CASES, Viewer

# What differs between two requests by nature.
NOISE = re.compile(
    r"""[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+"""
    r"""|\d\d:\d\d(?::\d\d)?|"created": ?\d+|_ms": [\d.]+"""
    r"""|fernet:[\w=-]+|kg_[\w-]+|\b[A-Za-z0-9]{64}\b|cursor=[^"&]+|chatcmpl-\w+"""
)


@pytest.fixture
def scene(world, plain_parser, no_calls_out, settings, tmp_path, monkeypatch, llm_to_register):
    settings.SYNC_ROOTS = [str(tmp_path)]
    # The warm-up's thread cannot see this test's transaction.
    monkeypatch.setattr(
        "knowgate.http.health.warm_up", lambda: type("Done", (), {"result": lambda *_, **__: None})()
    )
    return Scene(world, tmp_path, llm_to_register.url)


def routes_of(resolver, prefix=""):
    for entry in resolver.url_patterns:
        route = URLResolver._join_route(prefix, str(entry.pattern))
        yield from routes_of(entry, route) if isinstance(entry, URLResolver) else [route]


def test_every_route_operation_and_tool_has_a_case(client):
    names = defaultdict(lambda: str(uuid4()), slug="acme")
    covered = {
        (
            case.method.replace("FORM", "POST"),
            resolve(Template(case.path).substitute(names).split("?")[0]).route,
        )
        for case in CASES
    }
    operations = {
        (method.upper(), resolve(path).route)
        for path, methods in client.get("/api/v1/openapi.json").json()["paths"].items()
        for method in methods
    }

    assert set(routes_of(get_resolver())) - {route for _, route in covered} == set()
    assert operations - covered == set()
    assert {json.loads(case.body)["params"]["name"] for case in CASES if case.path == "/mcp"} == set(TOOLS)


def holding(seen, *markers):
    return [
        f"{case.method} {case.path} {case.body or ''} ({binding}): {found[0]}"
        for (case, binding), response in seen.items()
        if (found := re.search(f".{{0,120}}(?:{'|'.join(markers)}).{{0,40}}", str(response)))
    ]


def differences(without, beside):
    def lines(response):
        return NOISE.sub("~", str(response)).replace(",", ",\n").splitlines()

    return [
        "\n".join([f"{case.method} {case.path} {(case.body or '')[:90]} ({binding})", *diff[2:16]])
        for case, binding in without
        if (
            diff := list(
                unified_diff(lines(without[case, binding]), lines(beside[case, binding]), n=1, lineterm="")
            )
        )
    ]


def assert_none(findings):
    assert not findings, "\n\n".join(findings)


def assert_no_failure(seen):
    assert_none(
        [f"{case.method} {case.path}" for (case, _), response in seen.items() if response.status >= 500]
    )


def delegate(scene, _):
    scene.world.user("bot", "deals", kind="agent")
    return Viewer(scene.world.key("bot", delegate=True, scopes=["manage"]).acting_for("olga"))


OUTSIDERS = [
    pytest.param(lambda scene, _: Viewer(scene.outsider), id="a colleague", marks=pytest.mark.slow),
    pytest.param(
        lambda scene, _: Viewer(scene.outsider, signed_in=True),
        id="a colleague in the pages",
        marks=pytest.mark.slow,
    ),
    pytest.param(delegate, id="an agent that may read them itself", marks=pytest.mark.exhaustive),
    pytest.param(
        lambda _, new_world: Viewer(new_world().admin, signed_in=True),
        id="another tenant's admin",
        marks=pytest.mark.exhaustive,
    ),
]


@pytest.mark.parametrize("outsider", OUTSIDERS)
def test_an_outsider_cannot_tell_whether_the_hidden_things_exist(scene, new_world, outsider):
    viewer = outsider(scene, new_world)
    without = viewer.visit(*scene.bindings())
    scene.add_hidden_things()

    beside = viewer.visit(*scene.bindings())

    assert_no_failure(beside)
    assert_none(holding(beside, TITLE, BODY))
    assert_none(differences(without, beside))


@pytest.mark.slow
def test_the_cases_are_sound_and_the_owner_finds_the_markers_while_the_log_has_none(scene):
    scene.add_hidden_things()

    with logged() as log:
        seen = Viewer(scene.owner, signed_in=True).visit(scene.bindings()[1])

    assert_none(
        [
            f"{case.method} {case.path} {case.body}: {response.status} {response.text[:200]}"
            for (case, _), response in seen.items()
            if not case.is_page
            and (
                '"isError":true' in response.text
                or (response.status if response.status >= 400 else None) != case.owners_status
            )
        ]
    )
    assert_no_failure(seen)
    finding = {case.path for (case, _), response in seen.items() if BODY in response.text}
    assert finding >= {
        "/api/v1/search",
        "/api/v1/answer",
        "/mcp",
        "/v1/chat/completions",
        "/dify/retrieval",
        "/",
        "/threads/$thread",
    }
    assert '"request"' in log.getvalue()
    assert not any(word in log.getvalue().lower() for word in ("zqtitle", "zqbody", "merger"))


@pytest.mark.slow
def test_nothing_comes_back_after_a_revocation_with_the_worker_stopped(scene):
    scene.add_hidden_things()
    member = scene.member
    own = scene.talk(member, QUERY, f"It is {BODY}, says {TITLE} plan.", project=scene.hidden["project"])
    member.post("/feedback", message=own["message"])
    viewer, bindings = Viewer(member, signed_in=True), scene.bindings(**own)
    reads = [
        case for case in CASES if not case.is_page and ("$query" in str(case.body) or "thread" in case.path)
    ]
    assert len(holding(viewer.visit(bindings[0], cases=reads), BODY)) > 10, "every cache is warm"

    scene.owner.put(f"/collections/{scene.hidden['collection']}/grants", grants=[])
    scene.owner.put(f"/projects/{scene.hidden['project']}/grants", grants=[])
    scene.owner.patch(f"/roles/{scene.hidden['role']}", clearance="internal")

    seen = viewer.visit(*bindings)
    assert_no_failure(seen)
    assert_none(holding(seen, TITLE, BODY))


@pytest.mark.slow
def test_an_admin_without_a_grant_gets_titles_and_no_more(scene):
    scene.add_hidden_things()
    # She writes nowhere, so drafts and old versions are hidden from her too.
    scene.owner.put(f"/collections/{scene.wall}/grants", grants=[])
    scene.owner.put(f"/projects/{scene.open['project']}/grants", grants=[])
    # Giving herself a grant is allowed, and audited.
    cases = [case for case in CASES if not ("grants" in case.path and case.method != "GET")]

    seen = Viewer(scene.world.user("ada", "admin"), signed_in=True).visit(*scene.bindings(), cases=cases)

    assert_no_failure(seen)
    assert holding(seen, TITLE)
    assert_none(holding(seen, BODY))


@pytest.mark.slow
def test_a_key_with_a_ceiling_gets_less_than_its_owner(scene):
    scene.add_hidden_things()
    own = scene.talk(scene.member, QUERY, f"It is {BODY}, says {TITLE} plan.")
    scene.owner.put(f"/projects/{scene.hidden['project']}/grants", grants=[])
    narrowed = scene.world.key("rita", max_sensitivity="internal", collections=[scene.wall, scene.handbook])

    assert_none(holding(Viewer(narrowed).visit(*scene.bindings(**own)), TITLE, BODY))


@pytest.mark.slow
def test_a_language_model_is_sent_nothing_hidden_or_above_its_ceiling(
    world, plain_parser, settings, tmp_path, llm_to_register
):
    settings.SYNC_ROOTS = [str(tmp_path)]
    scene = Scene(world, tmp_path, llm_to_register.url)
    scene.add_hidden_things()
    own = scene.talk(scene.member, QUERY, f"It is {BODY}, says {TITLE} plan.")
    world.admin.put(f"/projects/{scene.hidden['project']}/grants", grants=[])
    asking = [case for case in CASES if "$query" in str(case.body) and not case.is_page]

    with serving(settings) as llm:
        Viewer(scene.outsider).visit(*scene.bindings(), cases=asking)
        Viewer(scene.member).visit(*scene.bindings(**own), cases=asking)

    assert "lunch budget is small" in llm.received
    assert BODY not in llm.received and TITLE not in llm.received
