"""Other programs' protocols, each a thin translation onto the services that the REST API calls."""
