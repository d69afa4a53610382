"""The default way to learn."""
