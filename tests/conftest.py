import os
import shutil
import signal
import socket
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import ImageOps

from tests.helpers import Server, list_rows, write_list
from webface import pipeline
from webface.demo.album import Album
from webface.demo.orl import load_portraits
from webface.demo.pack import build_sample_pack
from webface.demo.site import write_site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_home():
    return str(Path.home())


@pytest.fixture(scope="session", autouse=True)
def _nothing_leaves_this_machine(tmp_path_factory, real_home):
    """Send whatever is not for loopback to a closed port there, and keep out of the user's caches."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        for name in ("http_proxy", "https_proxy"):
            patch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        home = tmp_path_factory.mktemp("home")
        patch.setenv("HOME", str(home))
        patch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
        yield


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    return build_sample_pack(tmp_path_factory.mktemp("packs") / "sample")


@pytest.fixture(scope="session")
def album():
    return Album(subjects=12)


@pytest.fixture(scope="session")
def shots():
    """Ten portraits of each person. Those from 13 to 32 are not in the album."""
    return {
        who: [ImageOps.expand(one, 30, "grey").resize((304, 344)) for one in portraits]
        for who, portraits in load_portraits().items()
    }


@pytest.fixture(scope="session")
def site(album, tmp_path_factory):
    """The album as a site, with the same tags in photos.csv."""
    folder = tmp_path_factory.mktemp("album") / "site"
    write_site(album, folder)
    write_list(folder / "photos.csv", list_rows(album.photos))
    return folder


@pytest.fixture(scope="session")
def options(pack):
    return {"pack": pack, "min_images": 5, "exclude": "none"}


@pytest.fixture(scope="session")
def built(site, options, tmp_path_factory):
    """A workspace built from the album's list. Tests that change one take `workspace`."""
    root = tmp_path_factory.mktemp("built") / "work"
    pipeline.build(site / "photos.csv", root, **options)
    return root


@pytest.fixture
def workspace(built, tmp_path):
    return shutil.copytree(built, tmp_path / "work")


@pytest.fixture
def server():
    with Server() as running:
        yield running
