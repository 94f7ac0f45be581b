"""Fitting the fusions and the baseline."""
