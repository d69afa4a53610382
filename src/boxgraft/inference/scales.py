"""The scales, in patches to an image. There are few, so that domains often share a pass of the backbone."""

SCALES = (768, 1536, 3072, 6144, 12288, 24576)
FEWEST = 64


def scales_from(lowest: int) -> tuple[int, ...]:
    """The scales of a model whose speed preset gives it this lowest one."""
    return (lowest, *(scale for scale in SCALES if scale >= 1.5 * lowest))
