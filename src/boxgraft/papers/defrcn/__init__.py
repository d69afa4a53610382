"""The `defrcn` family: Faster R-CNN C4 on a timm ResNet, and NIFF's generator for its RoI head."""
