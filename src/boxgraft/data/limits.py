"""How much input is read. Each limit lies above what real sets need, and is checked before the work."""

PIXELS = 250_000_000
"""In one image. The largest phone cameras take 200 million."""

LABEL_BYTES = 2**30
"""In a JSON or CSV file. COCO's own training labels are under half of this."""

XML_BYTES = 2**28
"""In an XML file, whose tree takes many times its size in memory."""

TEXT_BYTES = 2**26
"""In a YOLO label file, or a list of images or names."""

YAML_BYTES = 2**20

ZIP_GROWTH, ZIP_BYTES = 100, 2**28
"""A zip may unpack to so many times its size, or to so many bytes if that is more."""

NESTING = 64
"""Levels in an XML, YAML or zip file. JSON nests as deep as Python's recursion limit."""

CLASSES = 25_000
NAME_LENGTH = 256
FILES = 5_000_000
"""Under a set's folder."""
