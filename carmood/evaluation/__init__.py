"""Scoring a bundle on labelled clips and drives."""
