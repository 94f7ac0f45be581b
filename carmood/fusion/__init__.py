"""From the experts' scores to one calibrated estimate."""
