"""`line`: the method for production. The default settings are its own.

Its weights were chosen on the measured sets, and are the same for every surface. Their unit is one standard deviation
of good patches' distances to the bank. docs/methods.md explains each term.
"""

from numpy.random import Generator

from coilsight_models.architecture import BlendSpec, MapWeights, ScoreWeights, SpeckSpec
from coilsight_models.blending import BlendingScorer
from coilsight_training.bank.memory import Memory
from coilsight_training.methods.method import Preset, Scoring
from coilsight_training.networks.device import side_by_side
from coilsight_training.networks.head import train_head
from coilsight_training.networks.refining import make_lessons, refining_fields, train_refiner
from coilsight_training.networks.specks import train_speck_net
from coilsight_training.settings import Settings

PRESET: Preset = {}
# `line-fast`. A window hides the rest of the tile from its patches, which costs wide defects some of their outline.
FAST_PRESET: Preset = {"features": {"window": 14}, "bank": {"size": 4096}}

SCORE = ScoreWeights(
    # The networks know only synthetic defects, so each may tip the balance and none may decide alone.
    local=0.35,
    wide=0.1,
    head_logits=(-6, 4),
    speck=0.4,
    speck_logits=(-2, 4),  # lower logits are only the surface's grain
    # Except for a speck in patches so large that the backbone sees nothing of it. Islands in spangle reach logits of 4
    # to 5, and at 6.5 a speck alarms by itself on most surfaces. One that is beyond doubt alarms on any.
    blind_patch_px=32,
    likely_speck=2.4,
    likely_speck_logits=(4, 6.5),
    sure_speck_logit=9,
    support_patches=9,  # as long as a short crack
    surroundings=0.3,
    surroundings_patches=7,  # taken twice, this reaches across about half of a tile
)
OUTLINE_LEVEL = 10.0
MAP = MapWeights(
    peak_patches=5,  # as far as a halo reaches
    smoothing_patches=3,
    drawn=10.8,  # just over the outline's level, so that a sure mask is outlined by itself
    local_halo=0.18,
    calm_below=5,  # good strip seldom deviates more, so a mask there is likely to be a harmless blemish
    calm=2.5,
    wide_base=9,  # just under the outline's level, so that even odds and slightly odd surroundings reach it
    wide=0.6,
    wide_halo=0.3,
    speck_base=7,  # so a speck is outlined from a logit of 3, a little before it can alarm
)
SPECK_CROPS_A_STEP = 2  # so the speck network sees each painted crop about four times, flipped in different ways
HEAD_WIDTH = 32
SPECK_NET = SpeckSpec(
    width=16,  # one AVX-512 register of channels
    black_level=0.1,  # keeps the logarithm from blowing up the sensor's noise in the dark
)


def _describe(settings: Settings) -> BlendSpec:
    return BlendSpec(
        kind="blend", head_width=HEAD_WIDTH, speck_net=SPECK_NET, score=SCORE, map=MAP, **refining_fields(settings)
    )


def _train(scorer: BlendingScorer, memory: Memory, settings: Settings, rng: Generator) -> None:
    (lessons_rng, head_rng, specks_rng), training = rng.spawn(3), settings.training
    pool, crops = make_lessons(scorer, memory, settings, lessons_rng, SPECK_CROPS_A_STEP * training.speck_steps)
    train_head(scorer, memory, pool, training.head_steps, head_rng)
    side_by_side(
        lambda: train_refiner(scorer, crops, training),
        lambda: train_speck_net(scorer, memory.frames, crops.drawn_with(specks_rng), training),
    )


BLEND = Scoring(_describe, _train, OUTLINE_LEVEL)
