"""From estimates to the driver's baseline, state and alerts."""
