"""A small network that finds specks too fine for the backbone's patches. In neither paper."""

from torch import Tensor, nn
from torch.nn import functional as F

from coilsight_models.architecture import SpeckSpec
from coilsight_models.convolutions import convolutions

STRIDE = 4


class SpeckNet(nn.Module):
    """It runs on every pixel of every frame, so it drops to stride 4 at once.

    Its first layer has more channels than the 16 pixels that a cell stands for, and so need lose nothing. A branch at
    stride 8 shows it the surroundings, which tell a speck from the corner of a grain.
    """

    def __init__(self, spec: SpeckSpec) -> None:
        super().__init__()
        width, self.black_level = spec.width, spec.black_level
        self.fine = nn.Sequential(
            convolutions(1, 2 * width, kernel=STRIDE + 1, stride=STRIDE), convolutions(2 * width, width)
        )
        self.coarse = nn.Sequential(
            nn.MaxPool2d(2), convolutions(width, 2 * width, depth=2), nn.Conv2d(2 * width, width, 1)
        )
        self.blend = convolutions(width, width)
        self.logit = nn.Conv2d(width, 1, 1)

    def forward(self, image: Tensor, contrast: Tensor) -> Tensor:
        """Logits [B, 1, H/4, W/4]. `image` is the relative brightness over `contrast`.

        A speck changes the brightness by a factor, so its logarithm is the same on a dark grain as on a bright one.
        """
        fine = self.fine((1 + image * (contrast / (1 + self.black_level))).log() / contrast)
        logits: Tensor = self.logit(self.blend(fine + F.interpolate(self.coarse(fine), scale_factor=2.0)))
        return logits
