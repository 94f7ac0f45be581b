"""Where the bus is and who may read it, for the daemon and its clients alike."""
