"""Run `webface demo`: serve the sample site, build a dataset from it, score that, and train on it."""

import os
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from webface import pipeline
from webface.db.workspace import DEMO_ADDRESS_FILE, SETTINGS_FILE
from webface.demo.album import Album
from webface.demo.pack import build_sample_pack
from webface.demo.score import DemoScore, score_export
from webface.demo.site import serve, write_site
from webface.errors import WebfaceError
from webface.model.api import can_train, train
from webface.util.console import log
from webface.util.files import make_private, write_atomic

_MIN_IMAGES = 5
# A subject's id is their page's address, and ids decide whom training holds out. So only a fixed port gives
# the same figures every time. This one is below the range that the system hands out.
_PORT = 18_765
_PACK_LICENSE = "MIT (CenterFace) and public domain (dlib's ResNet)"
# These subjects stand in for LFW's people, and are excluded. The spellings differ from the site's.
_STAND_INS = {7: "Subject_07", 19: "SUBJECT 19", 29: "Súbject-29"}


def run_demo(root: Path) -> tuple[pipeline.Built, DemoScore]:
    """Build the demo's dataset in the workspace `root`. Return the build's result, and its score."""
    address_file = root / DEMO_ADDRESS_FILE
    stand_ins = root / "demo/stand-ins.txt"
    if not address_file.exists() and any((root / name).exists() for name in (SETTINGS_FILE, "demo", "pack")):
        raise WebfaceError(
            f"{root} holds your own work, so the demo stays out. Choose another folder with -w."
        )
    album = Album()

    # A second run must use the first run's port. A first run takes any, if the usual one is in use.
    ports = [urlsplit(address_file.read_text()).port or 0] if address_file.exists() else [_PORT, 0]
    with ExitStack() as stack:
        # The site lies outside the workspace, so that `forget` need not erase anybody from it.
        site = Path(stack.enter_context(TemporaryDirectory()), "site")
        for port in ports:
            with suppress(OSError):
                address = stack.enter_context(serve(site, port))
                break
        else:
            raise WebfaceError(f"The demo cannot listen on its port. Delete {root} to start afresh.")
        make_private(root)
        write_atomic(address_file, address.encode())
        pack = build_sample_pack(root / "pack")
        write_site(album, site)
        write_atomic(stand_ins, "\n".join(_STAND_INS.values()).encode())
        log(f"Serving {len(album.photos)} photos at {address} (ORL faces, AT&T Laboratories Cambridge).")
        built = pipeline.build(
            address,
            root,
            pack=pack,
            device="cpu",  # the demo is small, and must work whatever the GPU and its driver
            min_images=_MIN_IMAGES,
            exclude=stand_ins,
            pack_license=_PACK_LICENSE,
        )
    return built, score_export(album, built.dataset, _MIN_IMAGES, _STAND_INS)


def train_demo(root: Path, built: pipeline.Built) -> pipeline.Run | None:
    """Train the smallest reference network, which takes seconds. Return None if PyTorch is missing."""
    if not can_train():
        log('Training is skipped. To see it, install the train extra too: pip install ".[demo,train]"')
        return None
    return train(built.dataset, root, device="cpu", log_epochs=False, model="ni2020")


def review_command(root: Path) -> str:
    """Return the command that reviews the demo. After `make demo`, `webface` may not be on the PATH."""
    folder = shlex.quote(str(root))
    return f"make review WORKSPACE={folder}" if "MAKELEVEL" in os.environ else f"webface review -w {folder}"
