"""Published choices of novel classes."""

VOC_SPLITS = {
    1: ("bird", "bus", "cow", "motorbike", "sofa"),
    2: ("aeroplane", "bottle", "cow", "horse", "sofa"),
    3: ("boat", "cat", "motorbike", "sheep", "sofa"),
}
"""The novel classes of the three splits of PASCAL VOC that few-shot papers report."""
