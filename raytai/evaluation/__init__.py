"""Comparing ways to choose a config on a user's own data."""
