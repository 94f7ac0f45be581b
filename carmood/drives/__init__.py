"""Recording, replaying, comparing and reporting drives."""
