"""Progress bars, on standard error so that they stay out of piped results."""

import threading
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")
QUIET_THREAD = "quiet"  # a thread of this name shows no bar, since two at once would overwrite each other


def track(steps: Sequence[T], description: str) -> Iterable[T]:
    if threading.current_thread().name.startswith(QUIET_THREAD):
        return steps
    return progress.track(steps, f"{description:<26}", console=Console(stderr=True))
