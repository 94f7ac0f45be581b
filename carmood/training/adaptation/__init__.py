"""Adapting a bundle to a fleet's own labels."""
