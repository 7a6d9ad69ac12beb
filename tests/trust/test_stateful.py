"""Seeded random histories of changes, conversations and notes, against an independent model of the rules.

The worker runs only when a step says so, so most checks meet indexes that are behind.
`HISTORIES=0:2000 pytest -m exhaustive tests/trust/test_stateful.py` runs those seeds.
"""

import os
from collections import Counter
from random import Random

import pytest

from knowledge.ingest.parsing import Parsed, ParseError
from tests.operations.commands import problems
from tests.trust.histories.checks import check_services, check_ways_in
from tests.trust.histories.faults import FAULTS
from tests.trust.histories.history import BROKEN, Company, History

STEPS = 7
HISTORIES_PER_TENANT = 100
# In one of so many histories, each step is followed by a try of every way in, and not only of their services.
THOROUGH = 50
FEW = range(6, 9)
MANY = range(*map(int, os.environ.get("HISTORIES", "10:50").split(":")))


@pytest.fixture(autouse=True)
def parser_in_this_process(monkeypatch):
    def parse(path, *_):
        if BROKEN in (text := path.read_text()):
            raise ParseError("unreadable", BROKEN)
        return Parsed(text)

    monkeypatch.setattr("knowledge.ingest.building.parse_file", parse)


def _run(company, seed, folder, tally, *, every_way=False):
    history = History(company, Random(seed), folder / str(seed))
    try:
        history.begin()
        for _ in range(STEPS):
            history.step()
            for person in history.people:
                check_services(history, person, tally)
                if every_way:
                    check_ways_in(history, person)
        if every_way:
            history.work()
            assert problems(company.world, "--quick") == {}
    except BaseException as error:
        error.add_note(f"Seed {seed}: {history.log}")
        raise
    history.end()


@pytest.mark.parametrize(
    "seeds",
    [pytest.param(FEW, marks=pytest.mark.slow), pytest.param(MANY, marks=pytest.mark.exhaustive)],
    ids=["few", "many"],
)
def test_every_history_agrees_with_the_model(new_world, tmp_path, seeds):
    tally = Counter()

    for count, seed in enumerate(seeds):
        if count % HISTORIES_PER_TENANT == 0:
            company = Company(new_world())
        _run(company, seed, tmp_path, tally, every_way=count % THOROUGH == 0)

    print(dict(tally))
    assert len(+tally) == 4, "The histories were too tame to show anything."


@pytest.mark.exhaustive
@pytest.mark.parametrize("fault", FAULTS)
def test_the_histories_notice_a_rule_that_is_taken_out(new_world, tmp_path, monkeypatch, fault):
    with monkeypatch.context() as broken:
        fault(broken.setattr)
        company = Company(new_world())
        with pytest.raises(AssertionError):
            for seed in range(FAULTS[fault], FAULTS[fault] + HISTORIES_PER_TENANT):
                _run(company, seed, tmp_path / "broken", Counter())

    print(f"Noticed at seed {seed}.")
    _run(Company(new_world()), seed, tmp_path / "whole", Counter())
