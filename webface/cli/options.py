"""The options that commands share. One that is not given leaves its setting as it is."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Context, Option

WORK = Path("work")


def option(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, show_default=False)


Workspace = Annotated[Path, Option("--workspace", "-w", metavar="DIR", help="The workspace's folder.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where to export, if not to dataset/ in the workspace.")
]
Format = Annotated[
    Literal["folders", "recordio", "webdataset", "imagefolder", "links"] | None,
    Option("--format", help="Default: folders; for a release, links.", show_default=False),
]
Replace = Annotated[
    str | None, option("The source whose place this one takes; or none, to add it beside the others.", "NAME")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Pack = Annotated[str | None, option("A folder of ONNX files, or a name. Default: buffalo_l.", "P")]
MinImages = Annotated[int | None, option("Drop subjects with fewer images. Default: 15.", "N")]
MinFace = Annotated[int | None, option("The smallest face wanted, in pixels. Default: 40.", "PX")]
Exclude = Annotated[
    list[str] | None,
    option("People to leave out: a list of names, or a folder per person. Default: lfw.", "PATH|lfw|none"),
]
Method = Annotated[Literal["consensus", "paper"] | None, option("How to label. Default: consensus.")]
Device = Annotated[Literal["auto", "cpu", "cuda"] | None, option("Where the networks run. Default: auto.")]
Executor = Annotated[
    Literal["local", "ray"] | None, option("What runs the networks. Default: local processes.")
]
Contact = Annotated[
    str | None, option("Your e-mail address or page, for the User-Agent. A roster needs it.", "TEXT")
]
Licenses = Annotated[
    list[str] | None,
    Option("--license", metavar="L", help="Take only such photos, as in cc-by. It can be repeated."),
]
Skip = Annotated[
    list[str] | None,
    option(
        "A cleaning step to leave out: labels, looks, duplicates, merges or face-overlap; or none.", "STEP"
    ),
]
Names = Annotated[str | None, option("Names for folders that are bare numbers.", "FILE|none")]
HoldOut = Annotated[float | None, option("The share of people for a verification set, as in 0.1.", "SHARE")]

CRAWL_SETTINGS = ("contact", "licenses", "exclude", "min_images")
_SETTINGS = (*CRAWL_SETTINGS, "pack", "min_face", "method", "device", "executor", "skip", "names", "hold_out")


def given(context: Context, names: tuple[str, ...] = _SETTINGS) -> Any:
    return {name: context.params[name] for name in names if context.params[name] not in (None, (), [])}
