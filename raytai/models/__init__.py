"""Forecasters, their spaces of configs, and the one way to run them."""
