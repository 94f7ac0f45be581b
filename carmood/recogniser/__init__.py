"""Vosk, in a process of its own."""
