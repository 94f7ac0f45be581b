"""From the channels to one signal: which of them work, the loudspeakers' echo, and cues of place."""
