"""Forked children that share the test's database and home. A fork costs no second start of Django."""

import multiprocessing
from contextlib import contextmanager

import pytest
from django.conf import settings
from django.db import connection, connections

_forking = multiprocessing.get_context("fork")


@contextmanager
def child(work):
    """Runs `work(report)` in a child. Yields the process, and the pipe on which its reports arrive."""
    if settings.ELASTICSEARCH or settings.NEO4J or settings.BROKER_URL or connection.vendor != "sqlite":
        pytest.skip("A fork would share its parent's connections to the servers.")
    connections.close_all()
    reports, sender = _forking.Pipe(duplex=False)
    process = _forking.Process(target=work, args=(sender.send,))
    process.start()
    sender.close()
    try:
        yield process, reports
    finally:
        process.kill()
        process.join()
        reports.close()


def all_reports(reports):
    """Until the child has ended."""
    received = []
    while True:
        assert reports.poll(120), "The child hangs."
        try:
            received.append(reports.recv())
        except EOFError:
            return received
