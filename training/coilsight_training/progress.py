"""Progress bars, on standard error so that they stay out of piped results."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")


def track(steps: Sequence[T], description: str) -> Iterable[T]:
    return progress.track(steps, f"{description:<26}", console=Console(stderr=True))
