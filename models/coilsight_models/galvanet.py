"""GalvaNet, which redraws a coarse anomaly map with the full-size image in view."""

from torch import Tensor, nn
from torch.nn import functional as F

from coilsight_models.biaxial_attention import BiaxialCrossAttention
from coilsight_models.classification import ClassificationAidedModule
from coilsight_models.convolutions import convolutions
from coilsight_models.coordinate_attention import CoordinateSpatialAttention
from coilsight_models.image_weighting import ImageWeighting
from coilsight_models.tiles import resize


class SkipDecoder(nn.Module):
    """Brings stride-8 features back to stride 2, so that a speck or a hairline keeps its outline."""

    def __init__(self, widths: tuple[int, int, int], masks: int) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.from_coarse = nn.Conv2d(coarse, middle, 1)
        self.blend = convolutions(middle, fine)
        self.logit = nn.Sequential(convolutions(fine, fine, kernel=1), nn.Conv2d(fine, masks, 1))

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        middle = self.blend(middle + F.interpolate(self.from_coarse(coarse), scale_factor=2.0))
        logits: Tensor = self.logit(fine + F.interpolate(middle, scale_factor=2.0))
        return logits


class GalvaNet(nn.Module):
    """VQGNet section 3.3 and Table 1; the defaults are the paper's.

    Two switches depart from it, for speed and for fine outlines: `strided_stem` does the first pooling inside the first
    convolution, and `skip` adds a decoder from stride 8 back to stride 2.
    """

    def __init__(
        self,
        *,
        widths: tuple[int, int, int, int] = (32, 64, 64, 1024),
        depths: tuple[int, int, int, int] = (2, 3, 4, 2),
        kernel: int = 5,
        iws: bool = True,
        mbca: bool = True,
        csa: bool = True,
        classifier: bool = True,
        strided_stem: bool = False,
        skip: bool = False,
        masks: int = 1,
    ) -> None:
        super().__init__()
        stem, fine, middle, coarse = widths
        self.to_stride_2 = nn.Sequential(
            ImageWeighting(2) if iws else nn.Identity(),
            convolutions(2, stem, depth=depths[0], kernel=kernel, stride=2 if strided_stem else 1),
            nn.Identity() if strided_stem else nn.MaxPool2d(2),
            convolutions(stem, fine, depth=depths[1], kernel=kernel),
            BiaxialCrossAttention(fine) if mbca else nn.Identity(),
        )
        self.to_stride_4 = nn.Sequential(nn.MaxPool2d(2), convolutions(fine, middle, depth=depths[2], kernel=kernel))
        self.to_stride_8 = nn.Sequential(
            nn.MaxPool2d(2),
            convolutions(middle, coarse, kernel=kernel),
            CoordinateSpatialAttention(coarse) if csa else nn.Identity(),
            convolutions(2 * coarse if csa else coarse, coarse, depth=depths[3], kernel=kernel),
        )
        self.logit = nn.Conv2d(coarse, masks, 1)
        self.decoder = SkipDecoder((fine, middle, coarse), masks) if skip else None
        self.classifier = ClassificationAidedModule(coarse, kernel) if classifier else None

    def forward(self, image_and_map: Tensor) -> tuple[Tensor, Tensor | None]:
        """Mask logits [B, masks, H/8, W/8] (at stride 2 with `skip`), and the classifier's [B] if there is one."""
        fine = self.to_stride_2(image_and_map)
        middle = self.to_stride_4(fine)
        coarse = self.to_stride_8(middle)
        logits = self.logit(coarse)
        verdict = None if self.classifier is None else self.classifier(coarse, logits)
        if self.decoder is not None:
            logits = resize(logits, fine.shape[2:]) + self.decoder(fine, middle, coarse)
        return logits, verdict
