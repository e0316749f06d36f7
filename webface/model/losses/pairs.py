"""Losses that add pairs to softmax. Their batches run a₁, b₁, a₂, b₂, …: two faces of each person."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from webface.model.losses.classifiers import Softmax
from webface.model.networks.lu2017 import HEADS, NETWORKS

_FIRST_ALPHA, _LAST_ALPHA = 3.2e-4, 6.4e-3
_MARGIN_MEMORY = 0.9

_HEAD_WEIGHTS = (0.3, 0.3, 1.0)
_SEMI_WEIGHT = 1.0  # λ, for the second network


def circle(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The distance (n,) from each face to the next, round the batch, and whether they are one person."""
    distances = ((features - features.roll(-1, 0)).square().sum(dim=1) + 1e-8).sqrt()
    return distances, labels == labels.roll(-1)


def contrastive(distances: Tensor, same: Tensor, margin: Tensor | float) -> Tensor:
    """The mean of ½d² for one person, and of ½max(0, margin − d)² for two."""
    return torch.where(same, distances, (margin - distances).relu()).square().mean() / 2


class SoftmaxContrastive(nn.Module):
    """Yi et al. 2014: dropout and Fc6, plus α times the contrastive loss."""

    margin: Tensor

    def __init__(self, width: int, classes: int, steps: int) -> None:
        super().__init__()
        self.dropout, self.fc6, self.last_step = nn.Dropout(0.4), Softmax(width, classes), max(steps - 1, 1)
        self.register_buffer("margin", torch.zeros(1))

    def alpha(self, step: Tensor) -> Tensor:
        rise: Tensor = (_LAST_ALPHA / _FIRST_ALPHA) ** (step / self.last_step)
        return _FIRST_ALPHA * rise

    def forward(self, features: Tensor, labels: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        identification, logits = self.fc6(self.dropout(features), labels, step)
        distances, same = circle(features, labels)
        # The margin is not learned: it follows the threshold that makes the fewest errors on recent pairs.
        ordered, order = distances.detach().sort()
        best = ordered.gather(0, (2 * same[order].long() - 1).cumsum(0).argmax(0, keepdim=True))
        margin = torch.where(step == 0, best, best.lerp(self.margin, _MARGIN_MEMORY))
        self.margin.copy_(margin)
        return identification + self.alpha(step) * contrastive(distances, same, margin), logits


class SoftmaxSemiVerification(nn.Module):
    """Lu et al. 2017: softmax on every head, and semi-verification on the second network's last."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.widths = list(HEADS.values()) * len(NETWORKS)
        self.heads = nn.ModuleList(Softmax(width, classes) for width in self.widths)

    def forward(self, features: Tensor, labels: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        parts = torch.split(features, self.widths, dim=1)
        # Twice the mean over the circle's pairs is the mean over its people, who have two pairs each.
        total = _SEMI_WEIGHT * 2 * contrastive(*circle(normalize(parts[-1]), labels), margin=1.0)
        for head, part, weight in zip(self.heads, parts, _HEAD_WEIGHTS * len(NETWORKS), strict=True):
            loss, logits = head(part, labels, step)
            total = total + weight * loss
        return total, logits
