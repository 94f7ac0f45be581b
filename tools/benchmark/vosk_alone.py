"""The peer: Vosk with its default settings over a WAV file. `paced` feeds it at the speed of a microphone."""

import sys
import time
import wave

import vosk

BLOCK = 1600

if __name__ == "__main__":
    model, path, *paced = sys.argv[1:]
    vosk.SetLogLevel(-1)
    recogniser = vosk.KaldiRecognizer(vosk.Model(model), 16000)
    with wave.open(path) as file:
        due = time.monotonic()
        while block := file.readframes(BLOCK):
            if recogniser.AcceptWaveform(block):
                recogniser.Result()
            due += BLOCK / 16000
            if paced:
                time.sleep(max(0, due - time.monotonic()))
    recogniser.FinalResult()
