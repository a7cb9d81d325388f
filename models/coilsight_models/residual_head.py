"""A small judge of how a patch differs from its nearest good ones. In neither paper."""

from torch import Tensor, nn


class ResidualHead(nn.Module):
    """The distance treats all directions alike. This learns from synthetic defects which ones good strip varies in.

    It sees the differences only: shown the features as well, it learns the synthetic defects' own look.
    """

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Dropout(0.1),
            nn.Conv2d(dimensions + 1, width, 1),
            nn.ReLU(),
            nn.Conv2d(width, width // 2, 3, padding=1, padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(width // 2, 1, 1),
        )

    def forward(self, evidence: Tensor) -> Tensor:
        """Logits [B, 1, rows, columns], from the distance and the residual [B, 1 + D, rows, columns]."""
        logits: Tensor = self.layers(evidence)
        return logits
