"""The one training loop."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from coilsight.errors import InputError
from coilsight_training.progress import track


def optimise(
    network: nn.Module,
    loss_at: Callable[[float], Tensor],
    description: str,
    *,
    steps: int,
    learning_rate: float,
    optimizer: Literal["adamw", "sgd"] = "adamw",
    weight_decay: float = 0.05,
) -> None:
    """`loss_at` gives a loss, from the share of the schedule that is done. SGD is plain, as VQGNet has it."""
    network.train().to(memory_format=torch.channels_last)
    stepper: torch.optim.Optimizer = (
        torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True)
        if optimizer == "adamw"
        else torch.optim.SGD(network.parameters())
    )
    for step in track(range(steps), description):
        done = (step + 0.5) / steps
        stepper.param_groups[0]["lr"] = learning_rate * min(done / 0.1, (1 - done) / 0.9)
        stepper.zero_grad()
        loss_at(done).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        stepper.step()
    network.eval().to(memory_format=torch.contiguous_format)
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError(f"{description.lower()} diverged: lower its learning_rate")
