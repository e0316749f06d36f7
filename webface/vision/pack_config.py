"""Read a pack's optional pack.toml: which files are its networks, and how its recogniser takes a face."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from webface.errors import WebfaceError
from webface.util.files import read_text
from webface.vision.crop_specs import arcface_spec
from webface.vision.onnx_inspection import Graph
from webface.vision.preprocessing import Preprocessing

CONFIG_FILE = "pack.toml"

_Side = Annotated[int, Field(ge=16, le=1024)]
_PerChannel = Annotated[
    list[float], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


class PackConfig(BaseModel):
    """The keys of pack.toml. What it leaves out is taken from the graphs, or is as in InsightFace."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    detector: str | None = None
    recogniser: str | None = None
    height: _Side | None = None
    width: _Side | None = None
    channel_order: Literal["RGB", "BGR", "rgb", "bgr"] | None = None
    mean: _PerChannel | None = None
    std: _PerChannel | None = None

    @field_validator("mean", "std")
    @classmethod
    def _one_or_three(cls, values: list[float]) -> list[float]:
        if len(values) not in (1, 3):
            raise ValueError("Give one number, or one for each of the three channels")
        return values[:1] if len(set(values)) == 1 else values

    @field_validator("std")
    @classmethod
    def _is_for_bytes(cls, values: list[float]) -> list[float]:
        if min(values) < 1:
            raise ValueError("It must be 1 or more. Multiply a mean and std for pixels of 0-1 by 255")
        return values

    @model_validator(mode="after")
    def _mean_comes_with_std(self) -> Self:
        if (self.mean is None) != (self.std is None):
            raise ValueError("Give both mean and std, or neither")
        return self

    def applied_to(self, default: Preprocessing, graph: Graph) -> Preprocessing:
        """Return the recogniser's preprocessing: `default`, which is from its graph, with these changes."""
        spec, path = default.crop_spec, graph.path
        height, width = self.height or spec.height, self.width or spec.width
        if not (height and width):
            raise WebfaceError(f"{path} takes images of any size. Give height and width in {CONFIG_FILE}.")
        if spec.height not in (0, height) or spec.width not in (0, width):
            raise WebfaceError(
                f"{CONFIG_FILE} gives a height of {height} and a width of {width}, but {path} takes "
                f"{spec.height or 'any'} and {spec.width or 'any'}. Leave them out."
            )
        mean, std = tuple(self.mean or default.mean), tuple(self.std or default.std)
        if spec.channels == 1 and (self.channel_order or len(mean + std) > 2):
            raise WebfaceError(
                f"{path} takes grey images, so {CONFIG_FILE} can give no channel_order, and only one mean "
                "and std."
            )
        return replace(
            default,
            crop_spec=spec if spec.height and spec.width else arcface_spec(height, width, spec.channels),
            channel_order=(self.channel_order or default.channel_order).upper(),
            mean=mean,
            std=std,
        )


def read_pack_config(folder: Path) -> PackConfig:
    """Read the folder's pack.toml. If there is none, return an empty configuration."""
    path = folder / CONFIG_FILE
    if not path.is_file():
        return PackConfig()
    try:
        return PackConfig.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise WebfaceError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            problem = f"No such key. The keys are {', '.join(PackConfig.model_fields)}"
        setting = f"{first['loc'][0]} = {first['input']!r}. " if first["loc"] else ""
        raise WebfaceError(f"Bad setting in {path}: {setting}{problem}.") from error
