"""The published methods, each in a folder of its own."""
