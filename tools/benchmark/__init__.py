"""carmood beside its peers, on one core, in one run. docs/performance.md gives the method and the figures."""
