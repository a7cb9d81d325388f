"""Keeps the libraries that Coilsight uses from sending usage data."""

import os
import sys


def switch_off() -> None:
    """Must run before those libraries are imported, which is when they first report."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    # OpenVINO has no such variable. Where this package cannot be imported, it uses a stand-in that does nothing.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
