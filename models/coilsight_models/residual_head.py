"""A small judge of how patches differ from their nearest good ones. In neither paper."""

from torch import Tensor, nn


class ResidualHead(nn.Module):
    """The distance treats all directions alike. This learns from synthetic defects which ones good strip varies in.

    It sees the differences only: shown the features as well, it learns the synthetic defects' own look.
    """

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Dropout2d(0.3), nn.Conv2d(dimensions + 1, width, 1), nn.ReLU())
        self.context = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=reach, dilation=reach, padding_mode="replicate") for reach in (1, 2, 4)
        )
        self.local, self.wide = nn.Conv2d(width, 1, 1), nn.Conv2d(width, 1, 1)

    def forward(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [B, 1, rows, columns] of local and of wide defects, from the deviation and the residual."""
        stages = [self.reduce(evidence)]
        for convolution in self.context:
            stages.append(stages[-1] + convolution(stages[-1]).relu())
        return self.local(stages[1]), self.wide(stages[-1])
