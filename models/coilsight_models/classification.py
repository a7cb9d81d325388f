"""VQGNet's classification-aided module."""

import torch
from torch import Tensor, nn

from coilsight_models.convolutions import convolutions


class ClassificationAidedModule(nn.Module):
    """One logit for the whole image, from GalvaNet's features and its mask (VQGNet Table 2)."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential()
        for inputs, width in ((channels + 1, 8), (8, 16), (16, 32)):
            self.reduce.extend(
                nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), convolutions(inputs, width, kernel=kernel))
            )
        self.decide = nn.Linear(66, 1)

    def forward(self, features: Tensor, mask_logits: Tensor) -> Tensor:
        reduced = self.reduce(torch.cat([features, mask_logits], 1))
        pooled = [x for source in (reduced, mask_logits) for x in (source.amax((2, 3)), source.mean((2, 3)))]
        logits: Tensor = self.decide(torch.cat(pooled, 1))
        return logits[:, 0]
