"""Starts the real servers on loopback, for development and tests."""
