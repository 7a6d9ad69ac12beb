"""The web pages: thin callers of the services that the API calls."""
