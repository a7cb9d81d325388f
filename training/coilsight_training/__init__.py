"""Everything that happens before a recipe is served: fitting, calibration, export, evaluation, simulation."""
