"""Fitting the encoder."""
