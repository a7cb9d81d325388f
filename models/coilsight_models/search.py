"""The second stage: each patch's nearest good patches."""

from torch import Tensor, nn


def nearest_rows(queries: Tensor, bank: Tensor, count: int) -> Tensor:
    """Nearest first. The query's own norm changes no order, and is left out."""
    closeness = queries @ bank.T - 0.5 * (bank * bank).sum(1)
    return closeness.argmax(-1, keepdim=True) if count == 1 else closeness.topk(count).indices


class BankSearch(nn.Module):
    """The inner minimum of VQGNet Eq. 5 and MKD-IR Eq. 8.

    Gives row numbers [B, N, neighbours], not distances. The next stage measures those from the vectors themselves,
    which is exact in fp16 too, and keeps a NaN from passing as a near match.
    """

    def __init__(self, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours

    def forward(self, features: Tensor, bank: Tensor) -> Tensor:
        return nearest_rows(features, bank, self.neighbours)
