"""The MCAP format of recorded drives."""
