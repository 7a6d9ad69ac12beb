"""How the knowledge base is used, and what its readers think of it."""
