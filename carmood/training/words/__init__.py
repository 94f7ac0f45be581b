"""Fitting the belief networks."""
