"""Fitting the papers' experts."""
