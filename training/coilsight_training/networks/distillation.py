"""Distils VGG-16 into the thin student (MKD-IR sections 3.2 to 3.5)."""

from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor

from coilsight_models.patch_features import PatchFeatures
from coilsight_models.vgg_stages import VGGStages
from coilsight_training.good_frames import GoodFrames
from coilsight_training.networks.device import fast_precision, tile_inputs, training_device
from coilsight_training.networks.losses import distillation_loss
from coilsight_training.networks.optimise import optimise
from coilsight_training.networks.pretrained import pretrained
from coilsight_training.progress import track
from coilsight_training.settings import Settings
from coilsight_training.synthesis.pool import damage, make_generator

CROP_PX = 96
CROPS_A_VIEW = 8
BATCH = 16
STEPS_A_VIEW = 4  # so each crop is seen about eight times
MAX_VIEWS = 200  # the teacher's answers are kept in memory
COATS = 3  # of synthetic defects, so that most crops show one


def distil(network: PatchFeatures, frames: GoodFrames, all_settings: Settings, rng: Generator) -> None:
    """The teacher costs many times its student, so it answers once for a fixed set of crops.

    A student that has seen only good strip gives defects the features of good strip; synthetic ones keep them apart.
    """
    settings, wanted, generator = all_settings.student, all_settings.features, make_generator(all_settings.anomalies)
    with pretrained(wanted) as weights:
        teacher = VGGStages.teacher(wanted.backbone, wanted.layers, weights).to(training_device())
    student: Any = network.backbone
    images, lessons = [], []
    for _ in track(range(min(MAX_VIEWS, 1 + settings.steps // STEPS_A_VIEW)), "Asking the teacher"):
        pixels = frames.varied_view(rng).pixels
        if settings.synthetic_defects:
            for _ in range(COATS):
                pixels = damage(generator, rng, pixels)[0]
        with torch.no_grad():
            image = network.image(tile_inputs([pixels], network.tile)[0])
            height, width = (min(CROP_PX, side) for side in image.shape[2:])
            corners = rng.integers([image.shape[2] - height + 1, image.shape[3] - width + 1], size=(CROPS_A_VIEW, 2))
            images.append(torch.cat([image[..., y : y + height, x : x + width] for y, x in corners]))
            with fast_precision():
                lessons.append([layer.bfloat16() for layer in teacher.pooled(images[-1], settings.loss_layers)])
    crops, targets = torch.cat(images), [torch.cat(layer) for layer in zip(*lessons, strict=True)]

    def loss_at(_: float) -> Tensor:
        some = torch.randint(len(crops), (BATCH,))
        with fast_precision():
            answers = student.pooled(crops[some].contiguous(memory_format=torch.channels_last), settings.loss_layers)
        return distillation_loss(
            [one.float() for one in answers], [one[some].float() for one in targets], settings.loss
        )

    optimise(student, loss_at, "Training the student", steps=settings.steps, learning_rate=settings.learning_rate)
