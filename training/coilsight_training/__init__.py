"""Everything that happens before a recipe is served: fitting, calibration, export, evaluation, simulation."""

import coilsight  # noqa: F401 (it switches off telemetry, before the modules here import what would send it)
