"""Fitting a bundle. The car never imports this package."""
