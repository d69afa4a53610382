"""Teach an object detector new classes from a few boxes."""
