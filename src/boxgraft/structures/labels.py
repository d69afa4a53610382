"""The labels that are no class. A class's label is its place in a list of names."""

BACKGROUND = -1
IGNORED = -2
"""Neither an example nor background. Both values are those of torchvision's `Matcher` too."""
