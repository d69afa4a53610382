"""What a model's backbone sees in a picture, for comparing one part with another."""

from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import ImageSource, load_image
from boxgraft.heads.proposer import unit_tokens
from boxgraft.inference.model import Model
from boxgraft.runtime.extractor import Extractor, grid


def feature_map(model: Model, source: ImageSource, patches: int | None) -> Tensor:
    """(rows, columns, channels). On the base's own scale, it is the cached pass that detection makes."""
    backbone = model.base.native.backbone
    if backbone.family == "defrcn":
        from boxgraft.papers.defrcn.networks import resnet
        from boxgraft.papers.defrcn.views import resized

        image = load_image(source)
        columns, rows = grid(image.size, patches or 400)
        pixels = resized(image, (columns * backbone.patch, rows * backbone.patch))
        return F.normalize(resnet(backbone).res3(pixels)[0].permute(1, 2, 0).float().cpu(), dim=2)
    extractor = Extractor(backbone)
    if patches:
        return unit_tokens(extractor.compute(source, patches)).flatten(2)
    return unit_tokens(extractor.cached(source, model.base.native.scale)).flatten(2)
