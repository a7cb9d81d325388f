import sys
from importlib import import_module

ON_ANY_MACHINE = (
    "accuracy",
    "examples",
    "rates",
    "unsorted",
    "robustness",
    "presets",
    "ablations",
    "strip",
    "edges",
    "coil",
    "rolls",
    "grading",
    "plc",
    "rival",
    "peers",
    "interfaces",
    "server",
    "overload",
    "soak",
)
GROUPS = {"gpu": ("engines", "peers", "interfaces", "server")}

if __name__ == "__main__":
    for argument in sys.argv[1:] or (*ON_ANY_MACHINE, "engines"):
        for name in GROUPS.get(argument, [argument]):
            import_module(f"benchmarks.{name}").run()
