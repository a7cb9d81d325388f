"""Says which extra to install when a library is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from coilsight.errors import CoilsightError


@contextmanager
def needs(extras: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        on_gpu = f' (on a GPU machine, ".[{extras.replace("cpu", "gpu")}]")' if "cpu" in extras else ""
        raise CoilsightError(
            f'{error.name} is not installed. Install coilsight[{extras}]: pip install ".[{extras}]"{on_gpu}'
        ) from error
