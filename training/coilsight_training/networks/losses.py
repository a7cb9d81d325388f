"""The papers' losses."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

DICE_SMOOTHING = 8.0


def segmentation_loss(logits: Tensor, truth: Tensor, *, dice: bool) -> Tensor:
    """Cross-entropy, as in VQGNet. Dice, taken crop by crop, makes a speck count as much as a stain."""
    loss = F.binary_cross_entropy_with_logits(logits, truth)
    if not dice:
        return loss
    found = logits.sigmoid()
    overlap = (2 * (found * truth).sum((1, 2, 3)) + DICE_SMOOTHING) / ((found + truth).sum((1, 2, 3)) + DICE_SMOOTHING)
    return loss + 1 - overlap.mean()


def balanced_loss(segmentation: Tensor, classification: Tensor, done: float, weight: float) -> Tensor:
    """VQGNet Eq. 34-35. `done` is n over n_epoch, and `weight` is φ."""
    balance = 1 - done / 2
    return balance * segmentation + (1 - balance) * weight * classification


def distillation_loss(student: Sequence[Tensor], teacher: Sequence[Tensor], kind: str) -> Tensor:
    """MKD-IR Eq. 6-7: each layer's mean squared difference, summed. `cosine` matches directions, as the bank does."""
    layers = [
        F.mse_loss(ours, theirs) if kind == "squared" else 1 - F.cosine_similarity(ours, theirs, dim=1).mean()
        for ours, theirs in zip(student, teacher, strict=True)
    ]
    return sum(layers[1:], layers[0])
