"""Published choices of novel classes."""

VOC_SPLITS = {
    1: ("bird", "bus", "cow", "motorbike", "sofa"),
    2: ("aeroplane", "bottle", "cow", "horse", "sofa"),
    3: ("boat", "cat", "motorbike", "sheep", "sofa"),
}
"""The novel classes of the three splits of PASCAL VOC that few-shot papers report."""

COCO_SPLIT = (
    *("airplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "couch", "cow"),
    *("dining table", "dog", "horse", "motorcycle", "person", "potted plant", "sheep", "train", "tv"),
)
"""The novel classes of COCO: the 20 that it shares with VOC. Its other 60 are base classes."""
