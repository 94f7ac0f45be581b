"""From speech to words, and from words to emotions."""
