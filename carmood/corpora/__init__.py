"""Labelled clips, texts and drives, noise, and simulated cabins."""
