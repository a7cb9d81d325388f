"""VQGNet's image weighting scheme (IWS)."""

from torch import Tensor, nn


class ImageWeighting(nn.Module):
    """Learns how much to trust the image and how much the anomaly map (VQGNet Eq. 16-17)."""

    def __init__(self, channels: int, hidden: int = 8) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.gate(x.mean((2, 3), keepdim=True))
        return x * gate
