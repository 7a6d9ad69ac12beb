# The real servers on loopback, without Docker. See docs/development.md.
.PHONY: services services-stop test-services test-running-services

# The ordinary tests that run again on the servers, besides those marked `services`.
ON_SERVERS ?= tests/access tests/api --ignore tests/api/test_schema.py tests/jobs tests/retrieval/test_graph.py \
	tests/serving/test_writes.py
# These stop and start the servers, so nothing runs beside them.
OUTAGE_TESTS = tests/engines/test_cluster.py

services: install
	$(BIN)/python -m deploy.services start

services-stop: install
	$(BIN)/python -m deploy.services stop

# Servers that were running before stay up; the others are stopped again, whatever the result.
test-services: install
	$(BIN)/python -m deploy.services run -- $(MAKE) test-running-services

test-running-services:
	$(BIN)/pytest -n 2 -m services --ignore $(OUTAGE_TESTS) $(ARGS)
	$(BIN)/pytest -n 2 -m 'not services and not browser and not exhaustive' $(ON_SERVERS) $(ARGS)
	$(BIN)/pytest -m services $(OUTAGE_TESTS) $(ARGS)
