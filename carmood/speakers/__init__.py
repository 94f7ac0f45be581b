"""Whose speech it is: the microphones, their echo, a speaker's place, and voices."""
