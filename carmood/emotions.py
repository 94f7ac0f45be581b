"""The seven emotions, in the order of every score vector."""

EMOTIONS = ("anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise")
NEUTRAL = "neutral"
#: The alert for a voice that is far more worked up than usual, and the emotions that work it up.
AGITATION, ROUSED = "agitation", ("anger", "fear", "joy", "surprise")
