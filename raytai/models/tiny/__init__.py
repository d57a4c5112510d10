"""Forecasters of under 100,000 parameters: the six of Quan et al., and `tiny`."""
