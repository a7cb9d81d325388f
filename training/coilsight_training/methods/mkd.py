"""`mkd`: MKD-IR, a thin student of VGG-16 and a bank."""

from typing import Any

from coilsight_models.architecture import StudentSpec, TeacherSpec
from coilsight_training.methods.method import Backbone
from coilsight_training.networks.distillation import distil

PRESET: dict[str, Any] = {
    "score": "reweighted",
    "int8": False,
    "features": {
        "kind": "student",
        "backbone": "vgg16.tv_in1k",
        "layers": [3, 4],
        "radii": [3],
        "patches": 4096,
        "min_patch_px": 12,
        "dimensions": 128,
        "whitening": 1,
    },
    "bank": {"size": 4096, "neighbours": 1},
}

STUDENT = Backbone(
    lambda settings, _: StudentSpec(kind="student", widths=settings.student.widths, layers=settings.features.layers),
    distil,
)
TEACHER = Backbone(
    lambda settings, _: TeacherSpec(kind="teacher", name=settings.features.backbone, layers=settings.features.layers)
)
