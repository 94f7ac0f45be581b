"""The web page that shows replayed drives."""
