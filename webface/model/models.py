"""The models that `--model` names: for each, its input crop, its network, its losses and its recipes.

To add a model, define it here and list it in `webface.model.MODELS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from torch import nn

from webface.model import RECIPES
from webface.model.config import Recipe
from webface.model.losses.classifiers import ArcFace, ASoftmax, CosFace, Softmax
from webface.model.losses.pairs import SoftmaxContrastive, SoftmaxSemiVerification
from webface.model.networks import iresnet, lu2017, ni2020, yi2014
from webface.model.networks.encoder import Encoder, Fusion
from webface.vision.crop_specs import ARCFACE_112, GREY_40, GREY_100, CropSpec


@dataclass(frozen=True)
class Model:
    """All that training and evaluation need to know about one choice of `--model`."""

    crop_spec: CropSpec
    build_trunk: Callable[[bool, int], nn.Module]  # from `Recipe.batch_norm` and the depth, 0 if it has none
    heads: Mapping[str, int]  # the width of each feature vector that the trunk concatenates
    losses: tuple[str, ...]  # the default first
    quick_recipe: Recipe
    paper_recipe: Recipe
    depths: Mapping[str, tuple[int, ...]] | None = None  # by recipe, the default first
    build_fusion: Callable[[], Fusion] | None = None
    decays_trunk: bool = True  # False: weight decay applies only to the classifier in the loss
    reports_pair_counts: bool = False  # its paper tabulates LFW accuracy by number of pairs
    is_small: bool = False  # its steps are too short for bf16 to pay on most CPUs

    @property
    def recipes(self) -> dict[str, Recipe]:
        return dict(zip(RECIPES, (self.quick_recipe, self.paper_recipe), strict=True))

    def build_encoder(self, batch_norm: bool, depth: int | None = None) -> Encoder:
        """Return an untrained network. `batch_norm` adds that layer where the paper has none."""
        # The order of construction decides which initial weights a seed gives.
        fusion = self.build_fusion() if self.build_fusion else None
        return Encoder(self.build_trunk(batch_norm, depth or 0), self.crop_spec, self.heads, fusion)


# The quick recipes are ours, and suit a dataset of any size. The others follow the papers.
_QUICK = Recipe(
    "adamw",
    epochs=20,
    batch_size=None,
    learning_rate=1e-3,
    weight_decay=0.05,
    milestones=None,
    warm_up=True,
    batch_norm=True,
    jitter=True,
)
_YI_PAPER = Recipe(
    "sgd", epochs=50, batch_size=128, learning_rate=0.01, weight_decay=5e-4, milestones=(0.5, 0.75, 0.9)
)
_ARCFACE_PAPER = Recipe(
    "sgd",
    epochs=33,  # the paper's 32,000 steps of 512 faces, on CASIA-WebFace
    batch_size=512,
    learning_rate=0.1,
    weight_decay=5e-4,
    milestones=(20 / 32, 28 / 32),
    warm_up=True,
    base_batch_size=512,
    logit_scale=64,
)

YI2014 = Model(
    GREY_100,
    lambda batch_norm, _depth: yi2014.yi2014(batch_norm),
    heads={"yi2014": yi2014.WIDTH},
    losses=("contrastive",),
    quick_recipe=_QUICK,
    paper_recipe=_YI_PAPER,
    decays_trunk=False,
)
LU2017 = Model(
    ARCFACE_112,
    lambda _batch_norm, _depth: lu2017.Lu2017(),
    heads={f"{cnn} {head}": width for cnn in lu2017.NETWORKS for head, width in lu2017.HEADS.items()},
    losses=("semi-verification",),
    quick_recipe=_QUICK,
    paper_recipe=replace(_ARCFACE_PAPER, batch_size=128),
    build_fusion=lambda: Fusion(lu2017.NETWORKS, sum(lu2017.HEADS.values()), lu2017.FUSED_WIDTH),
)
NI2020 = Model(
    GREY_40,
    lambda batch_norm, _depth: ni2020.Ni2020(batch_norm),
    heads={"ni2020": ni2020.WIDTH},
    losses=("a-softmax", "softmax"),
    quick_recipe=replace(_QUICK, epochs=60, learning_rate=3e-3),
    paper_recipe=replace(_YI_PAPER, epochs=60, batch_size=64),
    reports_pair_counts=True,
    is_small=True,
)
LENET5 = replace(
    NI2020,
    build_trunk=lambda batch_norm, _depth: ni2020.lenet5(batch_norm),
    heads={"lenet5": ni2020.LENET_WIDTH},
    losses=("softmax", "a-softmax"),
)
ARCFACE = Model(
    ARCFACE_112,
    lambda _batch_norm, depth: iresnet.iresnet(depth),
    heads={"arcface": iresnet.WIDTH},
    losses=("arcface", "cosface"),
    quick_recipe=_QUICK,
    paper_recipe=_ARCFACE_PAPER,
    depths={"quick": (18, 50), "paper": (50, 18)},
)

PAIR_LOSSES = ("contrastive", "semi-verification")  # their batches need two faces of each person


def build_loss(name: str, width: int, classes: int, steps: int, recipe: Recipe = _QUICK) -> nn.Module:
    """Return the loss that `--loss` names, for features of this width and a run of this many steps."""
    match name:
        case "contrastive":
            return SoftmaxContrastive(width, classes, steps)
        case "semi-verification":
            return SoftmaxSemiVerification(classes)
        case "arcface":
            return ArcFace(width, classes, recipe.logit_scale_for(classes))
        case "cosface":
            return CosFace(width, classes, recipe.logit_scale_for(classes))
        case "a-softmax":
            return ASoftmax(width, classes)
        case _:
            return Softmax(width, classes)
