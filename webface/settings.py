"""A workspace's settings, and their commented TOML file.

Each setting is declared once, as a field of `Settings`. Its command-line option, its comment in the file and
the stages that a change to it invalidates all follow from that declaration.
"""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

import tomlkit
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from tomlkit.exceptions import TOMLKitError

from webface.errors import WebfaceError
from webface.util.files import read_text, write_atomic
from webface.util.urls import is_loopback, is_url, is_wikimedia


class Stage(StrEnum):
    """The stages between collecting the photos and exporting them, in the order in which they run."""

    DETECT = "detect"
    EMBED = "embed"
    SEED = "seed"
    ASSIGN = "assign"
    CURATE = "curate"


# The cleaning steps that the `skip` setting can turn off, and the stage that each is part of.
CLEANING_STEPS = {
    "labels": Stage.ASSIGN,
    "looks": Stage.SEED,
    "duplicates": Stage.CURATE,
    "merges": Stage.ASSIGN,
    "face-overlap": Stage.CURATE,
}
# The labelling methods, by where each is in `webface.annotate.algorithms.methods`.
METHODS = {
    "consensus": "consensus:Consensus",
    "paper": "paper:Paper",
}
# Two more readers of settings. A change to theirs only writes the export again.
EXPORT, DATASHEET = "export", "datasheet"

Device = Literal["auto", "cpu", "cuda"]
Declaration = TypeVar("Declaration")
_OneOrMore = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


@dataclass(frozen=True, init=False)
class ReadBy:
    """Declares which stages read a setting. Only they are handed it, and a change to it invalidates them."""

    readers: tuple[str, ...]

    def __init__(self, *readers: str) -> None:
        object.__setattr__(self, "readers", readers)


@dataclass(frozen=True)
class Option:
    """Declares a setting's option, which `init` and `build` take."""

    metavar: str | None = None
    also_in: tuple[str, ...] = ()  # other commands that take it
    flag: str | None = None  # if it is not the setting's name


@dataclass(frozen=True)
class MayBePath:
    """Declares that a setting can name files. They are followed when the project is moved."""


_Statement = Annotated[str, ReadBy(DATASHEET)]


def _without_none(value: object) -> list[object]:
    steps = value if isinstance(value, list | tuple) else [value]
    return sorted((step for step in steps if step != "none"), key=str)


class Selectors(BaseModel):
    """CSS selectors for one site. Each that is given replaces the way in which its part is found."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    people: str | None = None  # the start page's links to people
    name: str | None = None
    born: str | None = None
    main: str | None = None
    photo: str | None = None  # an image, or what holds one
    caption: str | None = None  # within that
    next: str | None = None

    @field_validator("*")
    @classmethod
    def _is_css(cls, selector: str | None) -> str | None:
        import soupsieve

        try:
            soupsieve.compile("*" if selector is None else selector)
        except (soupsieve.SelectorSyntaxError, NotImplementedError) as error:
            raise ValueError(f"Not a CSS selector: {str(error).splitlines()[0]}") from error
        return selector


class Settings(BaseModel):
    """What webface.toml holds."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    contact: Annotated[str, Option("TEXT", also_in=("crawl",))] = Field(
        default="",
        pattern=r"^[ -~]*$",
        description="Your e-mail address or web page. It is sent in the User-Agent, and Wikimedia needs it.",
    )
    crawl_delay: float = Field(
        default=1.0,
        ge=0,
        description="Seconds between requests to a host. A longer Crawl-delay in robots.txt wins.",
    )
    timeout: float = Field(default=120.0, gt=0, le=3600, description="Seconds that one download may take.")
    private_hosts: _OneOrMore = Field(
        default=(),
        description="Local or private hosts that pages and redirects may lead to, besides a source's own.",
    )
    licenses: Annotated[_OneOrMore, Option("L", ("crawl",), "--license"), ReadBy(Stage.CURATE, EXPORT)] = (
        Field(
            default=(),
            description='The only licences to take, such as "cc0", "pd", "cc-by" and "cc-by-sa". '
            "Empty takes any.",
        )
    )
    category_depth: int = Field(
        default=3, ge=0, description="Levels of subcategories to read below a person's category on Commons."
    )
    gallery_limit: int = Field(default=1000, ge=1, description="The most photos of one person from Commons.")
    wikidata_api: str = Field(
        default="https://www.wikidata.org/w/api.php", description="Wikidata's API, or a replay on loopback."
    )
    commons_api: str = Field(
        default="https://commons.wikimedia.org/w/api.php",
        description="Commons' API, or a replay on loopback.",
    )
    pack: Annotated[str, Option("P"), MayBePath(), ReadBy(Stage.DETECT, Stage.EMBED)] = Field(
        default="buffalo_l",
        min_length=1,
        description="The face networks: a folder of ONNX files, an InsightFace pack's name, or a run.",
    )
    device: Annotated[Device, Option()] = Field(
        default="auto",
        description='Where the networks run: "cpu", "cuda", or "auto", which is CUDA with onnxruntime-gpu.',
    )
    executor: Annotated[Literal["local", "ray"], Option()] = Field(
        default="local",
        description='What runs the networks: "local" processes, or "ray", on RAY_ADDRESS or else this '
        "machine.",
    )
    workers: int = Field(default=0, ge=0, description="Processes in the pool. 0 is one per core.")
    min_face: Annotated[int, Option("PX"), ReadBy(Stage.DETECT)] = Field(
        default=40, ge=16, description="The smallest face wanted: the longer side of its box, in pixels."
    )
    method: Annotated[str, Option("|".join(METHODS)), ReadBy(Stage.SEED)] = Field(
        default="consensus", description=f"How faces get their labels: {' or '.join(METHODS)}."
    )
    false_match_rate: Annotated[float, ReadBy(Stage.SEED)] = Field(
        default=0.001,
        ge=0.00001,
        le=0.1,
        description="How often an impostor's face may join a subject's draft seed.",
    )
    max_wrong: Annotated[float, Option("SHARE"), ReadBy(Stage.ASSIGN)] = Field(
        default=0.0015,
        ge=0.00001,
        le=0.3,
        description="The share of the labels that may be expected to be wrong. Lower is cleaner.",
    )
    exclude: Annotated[_OneOrMore, Option("PATH|lfw|none", ("crawl",)), MayBePath(), ReadBy(Stage.CURATE)] = (
        Field(
            default=("lfw",),
            description='People to leave out: "lfw", lists of names, folders of person folders, or "none".',
        )
    )
    name_similarity: Annotated[float, ReadBy(Stage.CURATE)] = Field(
        default=0.8,
        ge=0.5,
        le=1,
        description="A name this similar to an excluded one is near it. 0.8 allows two edits in ten letters.",
    )
    namesakes: Annotated[_OneOrMore, ReadBy(Stage.CURATE)] = Field(
        default=(),
        description="Ids of subjects who only share an excluded name. A matching face still removes them.",
    )
    min_images: Annotated[int, Option("N", ("crawl",)), ReadBy(Stage.CURATE)] = Field(
        default=15, ge=1, description="Subjects with fewer images are dropped."
    )
    # A stage is told only of its own steps, so skipping one invalidates no other stage.
    skip: Annotated[tuple[str, ...], BeforeValidator(_without_none), Option("STEP"), ReadBy(EXPORT)] = Field(
        default=(), description=f"Cleaning steps to leave out: {', '.join(CLEANING_STEPS)}; or none."
    )
    min_confidence: Annotated[float, Option("P"), ReadBy(Stage.CURATE)] = Field(
        default=0.0, ge=0, le=1, description="Faces whose label has a lower confidence are dropped."
    )
    min_quality: Annotated[float, Option("Q"), ReadBy(Stage.CURATE)] = Field(
        default=0.0, ge=0, le=1, description="Faces of a lower quality, from 0 to 1, are dropped."
    )
    max_yaw: Annotated[float, Option("DEGREES"), ReadBy(Stage.CURATE)] = Field(
        default=90.0, ge=0, le=90, description="Faces that are turned further to either side are dropped."
    )
    max_images: Annotated[int, Option("N"), ReadBy(Stage.CURATE)] = Field(
        default=0, ge=0, description="A subject keeps at most this many good and varied faces. 0 is no limit."
    )
    names: Annotated[str, Option("FILE|none"), MayBePath()] = Field(
        default="none",
        min_length=1,
        description='Names for folders that are bare numbers: a file of lines such as "0000045 Bruce_Lee".',
    )
    hold_out: Annotated[float, Option("SHARE", ("export",)), ReadBy(EXPORT)] = Field(
        default=0.0,
        ge=0,
        le=0.9,
        description="The share of people to hold out as a verification set, such as 0.1.",
    )
    split: Annotated[str, Option("A/B/C|none", ("export",)), ReadBy(EXPORT)] = Field(
        default="none", description='The shares of the people in train, val and test, such as "80/10/10".'
    )
    title: _Statement = Field(
        default="A face dataset", min_length=1, description="The dataset's title, for the datasheet."
    )
    creator: _Statement = Field(default="", description="Who is responsible for the dataset.")
    homepage: _Statement = Field(default="", description="Where it is described or published.")
    purpose: _Statement = Field(default="", description="What it is for, and so what it may be used for.")
    approval: _Statement = Field(default="", description="The ethics board's approval, or the legal basis.")
    retain_until: _Statement = Field(
        default="", description='The day by which it must be deleted, such as "2030-12-31".'
    )
    takedown: _Statement = Field(default="", description="Where to ask for a person or photo to be removed.")
    pack_license: Annotated[str, ReadBy(EXPORT)] = Field(
        default="", description="The licence of a pack that is not one of InsightFace's."
    )
    selectors: dict[str, Selectors] = Field(
        default={},
        description="For a site without schema.org or OpenGraph, end this file with a table such as "
        '[selectors."example.org"]. It takes CSS selectors for people, name, born, main, photo, caption and '
        "next.",
    )

    @field_validator("method")
    @classmethod
    def _is_a_method(cls, method: str) -> str:
        if method not in METHODS:
            raise ValueError(f"Give {' or '.join(map(repr, METHODS))}")
        return method

    @field_validator("min_confidence")
    @classmethod
    def _labels_have_confidences(cls, confidence: float, info: ValidationInfo) -> float:
        if confidence and (info.data.get("method") == "paper" or "labels" in info.data.get("skip", ())):
            raise ValueError("Labels have no confidence with --method paper or --skip labels. Set it to 0")
        return confidence

    @field_validator("split")
    @classmethod
    def _are_shares(cls, split: str) -> str:
        if split != "none":
            is_valid = re.fullmatch(r"[0-9]*\.?[0-9]+(/[0-9]*\.?[0-9]+){2}", split)
            shares = [float(share) for share in split.split("/")] if is_valid else [0]
            if not shares[0] or round(sum(shares), 6) not in (1, 100):
                raise ValueError('Give the shares of train, val and test, which add up to 100, or "none"')
        return split

    @field_validator("skip")
    @classmethod
    def _are_steps(cls, steps: tuple[str, ...]) -> tuple[str, ...]:
        if not CLEANING_STEPS.keys() >= set(steps):
            raise ValueError(f"Choose from {', '.join(CLEANING_STEPS)}; or none")
        return steps

    @field_validator("wikidata_api", "commons_api")
    @classmethod
    def _only_wikimedia_is_read_without_robots_txt(cls, url: str) -> str:
        host = urlsplit(url).hostname or ""
        if not is_url(url) or not (is_wikimedia(host) or is_loopback(host)):
            raise ValueError("give an address of Wikimedia's, or one on loopback")
        return url

    @field_validator("retain_until", mode="before")
    @classmethod
    def _is_a_day(cls, day: object) -> str:
        try:
            return str(day) and date.fromisoformat(str(day).strip()).isoformat()
        except ValueError:
            raise ValueError("Write the day as YYYY-MM-DD") from None

    @field_validator("selectors")
    @classmethod
    def _sites_are_hosts(cls, sites: dict[str, Selectors]) -> dict[str, Selectors]:
        if any("/" in host for host in sites):
            raise ValueError('name a site by its host alone, as in [selectors."example.org"]')
        return sites

    @field_validator("exclude")
    @classmethod
    def _excluding_nobody_is_explicit(cls, lists: tuple[str, ...]) -> tuple[str, ...]:
        if not lists or "" in lists or ("none" in lists and len(lists) > 1):
            raise ValueError('give "lfw", paths, or "none" alone')
        return lists

    def read_by(self, reader: str) -> dict[str, Any]:
        """Return, as JSON, the settings that are declared for a stage, the export or the datasheet."""
        names = {name for name, read_by in declared(ReadBy).items() if reader in read_by.readers}
        return self.model_dump(mode="json", include=names)

    def only(self, reader: str) -> "Settings":
        """Return a copy with only that reader's settings. Reading any other raises AttributeError."""
        copy = self.model_copy()
        for name in Settings.model_fields.keys() - self.read_by(reader).keys():
            del vars(copy)[name]
        return copy

    def of_dataset(self) -> dict[str, Any]:
        """Return, as JSON, all the settings that decide what an export of the stored photos holds."""
        return self.model_dump(mode="json", include=set(declared(ReadBy)))

    def changed(self, changes: Mapping[str, object]) -> "Settings":
        """Return a copy with these changes, which are validated."""
        return _validated({**self.model_dump(), **changes}, "Bad option")


def declared(kind: type[Declaration]) -> dict[str, Declaration]:
    """Return the declarations of one kind, such as `Option`, by the name of the setting that has each."""
    fields = Settings.model_fields.items()
    return {name: note for name, field in fields for note in field.metadata if isinstance(note, kind)}


def load_settings(path: Path) -> Settings:
    """Read a settings file. If there is none, return the defaults."""
    if not path.exists():
        return Settings()
    try:
        values = _parse(read_text(path))
    except TOMLKitError as error:
        raise WebfaceError(f"{path} is not valid TOML: {error}") from error
    return _validated(values, f"Bad setting in {path}")


def save_settings(path: Path, settings: Settings) -> None:
    """Write what differs from the file, and keep the user's own comments."""
    values = settings.model_dump(mode="json", exclude_none=True)
    if path.exists():
        saved = load_settings(path).model_dump(mode="json", exclude_none=True)
        if saved == values:
            return
        document = tomlkit.parse(read_text(path))
        document.update({name: value for name, value in values.items() if value != saved[name]})
    else:
        document = tomlkit.document()
        document.add(tomlkit.comment("webface's settings. Relative paths start from this folder."))
        for name, field in Settings.model_fields.items():
            document.add(tomlkit.nl())
            for line in textwrap.wrap(field.description or "", 100):
                document.add(tomlkit.comment(line))
            if values[name] != {}:  # an empty table would swallow the lines that a user adds below it
                document.add(name, values[name])
    write_atomic(path, tomlkit.dumps(document).encode())


@lru_cache(maxsize=16)  # a command loads its settings several times, and tomlkit is slow
def _parse(text: str) -> Mapping[str, object]:
    return tomlkit.parse(text).unwrap()


def _validated(values: Mapping[str, object], message_prefix: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            known = Selectors.model_fields if len(first["loc"]) > 1 else Settings.model_fields
            problem = f"No such setting. The settings are {', '.join(known)}"
        elif first["type"] == "string_pattern_mismatch":
            problem = "Use one line of plain ASCII"
        name = ".".join(part for part in first["loc"] if isinstance(part, str))
        raise WebfaceError(f"{message_prefix}: {name} = {first['input']!r}. {problem}.") from error
