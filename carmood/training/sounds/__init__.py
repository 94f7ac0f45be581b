"""Fitting what tells speech from other sounds."""
