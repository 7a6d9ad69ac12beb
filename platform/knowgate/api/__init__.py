"""The REST API. Each module here that has a `router` is mounted under /api/v1."""
