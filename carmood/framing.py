"""How sound is sampled and framed. A bundle fits only the settings that it was trained on."""

RATE = 16000
#: Samples from one frame to the next (10 ms), and in one frame (25 ms).
HOP = 160
WINDOW = 400
#: The lowest 76 of Whisper's 80 mel bands. The rest lie above 7 kHz, where codecs and microphones differ most.
MEL_BANDS = 76

FEATURE_SETTINGS: dict[str, float] = {"rate": RATE, "hop": HOP, "window": WINDOW, "mel_bands": MEL_BANDS}
