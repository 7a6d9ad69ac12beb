# The real servers on loopback, without Docker. See docs/scaling.md.
.PHONY: services services-stop test-services

services: install
	$(BIN)/python -m deploy.services start

services-stop: install
	$(BIN)/python -m deploy.services stop

# Servers that were running before stay up; the others are stopped again, whatever the result.
test-services: install
	$(BIN)/python -m deploy.services run -- $(BIN)/python -m pytest -m 'not browser and not slow' $(ARGS)
