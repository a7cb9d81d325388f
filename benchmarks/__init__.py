"""Every measured figure in docs/ comes from one of these. Run them with `python -m benchmarks [NAME...]`."""

import coilsight  # noqa: F401 (it switches off telemetry, before the modules here import what would send it)
