"""Expandable-RCNN: adding classes by imprinting, with no gradient to the network."""
