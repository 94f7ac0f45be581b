"""The experts that judge an utterance by its sound."""
