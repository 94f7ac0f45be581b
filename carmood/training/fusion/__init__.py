"""Fitting the fusions and the model of habit and mood."""
