"""The three graphs that a recipe's networks are exported as. Tensors are wired together by name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def file(self) -> str:
        return f"{self.name}.onnx"


FEATURES = Stage("features", ("tiles", "extents"), ("features",))
SEARCH = Stage("search", ("features", "bank"), ("nearest",))
REFINE = Stage("refine", ("tiles", "extents", "features", "nearest", "bank"), ("map", "spots"))
STAGES = (FEATURES, SEARCH, REFINE)
