"""Fitting the voiceprint."""
