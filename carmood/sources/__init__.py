"""Microphones and files, as blocks of 16 kHz mono samples."""
