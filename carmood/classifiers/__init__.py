"""Inference for the model families that the experts share."""
