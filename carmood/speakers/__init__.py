"""Whose speech it is: a speaker's place, and voices."""
