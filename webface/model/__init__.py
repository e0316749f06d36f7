"""Measure a dataset's worth: train reference networks on an export, and score them on benchmarks.

Listing `MODELS` and `RECIPES` imports neither NumPy nor PyTorch, so the command line can offer them.
"""

from typing import TYPE_CHECKING

from webface.util.registry import Registry

if TYPE_CHECKING:
    from webface.model.models import Model

# The choices of --model, --recipe and --keep, the default first, and of --precision.
MODELS: "Registry[Model]" = Registry(
    __name__,
    {
        "yi2014": "models:YI2014",
        "lu2017": "models:LU2017",
        "ni2020": "models:NI2020",
        "lenet5": "models:LENET5",
        "arcface": "models:ARCFACE",
    },
)
RECIPES = ("quick", "paper")
KEPT_EPOCHS = ("best", "last")
PRECISIONS = ("fp32", "bf16")
