"""How many threads this process should compute on."""

import joblib


def usable_cpus() -> int:
    """The physical cores, or fewer where the process's affinity or its container's quota allows fewer."""
    return int(joblib.cpu_count(only_physical_cores=True))
