"""The bridge to the vehicle's CAN bus: the state and alerts out, holds and resets in."""
