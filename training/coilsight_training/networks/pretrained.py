"""Where a backbone's weights come from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coilsight.errors import InputError
from coilsight_training.settings import Features


@contextmanager
def pretrained(settings: Features) -> Iterator[dict[str, Any]]:
    """Gives timm's arguments for the weights, and explains a failure to build the networks with them."""
    arguments: dict[str, Any] = {"pretrained": settings.weights != "random"}
    if settings.weights not in ("hub", "random"):
        if not Path(settings.weights).is_file():
            raise InputError(f"the weights file {settings.weights} does not exist")
        arguments["pretrained_cfg_overlay"] = {"file": settings.weights}
    try:
        yield arguments
    except Exception as error:  # timm, the hub and the weights' readers each have their own
        on_hub = settings.backbone.replace("_quickgelu", "")  # both of timm's names for a CLIP share one repository
        raise InputError(
            f"cannot build on {settings.backbone} with weights from {settings.weights}: {str(error)[:300]}\n"
            f"Without internet, copy model.safetensors from huggingface.co/timm/{on_hub} and give --weights."
        ) from error
