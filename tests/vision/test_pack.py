import hashlib
import re
import shutil
from pathlib import Path

import onnxruntime
import pytest

from tests.vision.adapters import write_unloadable_network
from webface.errors import WebfaceError
from webface.vision.onnx_runtime import choose_device, open_session
from webface.vision.pack import _ARCHIVE_SHA256, open_pack
from webface.vision.worker import check_pack_runs

needs_cpu_build = pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="the GPU build is installed"
)


def test_a_packs_other_networks_are_never_loaded(pack, tmp_path):
    folder = shutil.copytree(pack, tmp_path / "pack")
    write_unloadable_network(folder / "a_genderage.onnx", "3, 96, 96", 3)
    check_pack_runs(open_pack(folder), "cpu")
    assert open_pack(folder).sha256 == open_pack(pack).sha256


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "has no recogniser"),
        (lambda path: path.write_text("version https://git-lfs"), "is not an ONNX model"),
        (lambda path: write_unloadable_network(path, "3, 112, 112", 3), "cannot load"),
    ],
)
def test_an_unusable_pack_says_what_is_wrong(pack, tmp_path, spoil, message):
    folder = shutil.copytree(pack, tmp_path / "pack")
    spoil(folder / "dlib_resnet.onnx")
    with pytest.raises(WebfaceError, match=message):
        check_pack_runs(open_pack(folder), "cpu")


@pytest.fixture
def models(tmp_path, monkeypatch):
    """InsightFace's folder, in an empty home."""
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".insightface/models"


@pytest.fixture(scope="module")
def archive(pack, tmp_path_factory):
    return Path(shutil.make_archive(tmp_path_factory.mktemp("zoo") / "pack", "zip", pack)).read_bytes()


def test_a_named_pack_is_downloaded_once_with_progress(pack, archive, models, server, monkeypatch, capsys):
    monkeypatch.setitem(_ARCHIVE_SHA256, "buffalo_sc", hashlib.sha256(archive).hexdigest())
    with pytest.raises(WebfaceError, match="could not be downloaded"):
        open_pack("buffalo_sc", server.url)
    server.routes["/buffalo_sc.zip"] = archive
    names = ("buffalo_s", "buffalo_sc")
    assert {open_pack(name, server.url).sha256 for name in names} == {open_pack(pack).sha256}
    assert len(server.requests) == 2
    assert (models / "buffalo_sc/centerface.onnx").exists()
    megabytes = -(-len(archive) // 10**6)
    assert re.search(rf"Download \(MB\) .* {megabytes}/{megabytes}", capsys.readouterr().err)


def test_an_archive_without_the_published_hash_is_refused_and_not_kept(archive, models, server):
    server.routes["/buffalo_l.zip"] = archive
    with pytest.raises(WebfaceError, match="does not match its checksum"):
        open_pack("buffalo_l", server.url)
    assert list(models.iterdir()) == []


@pytest.mark.parametrize("name", ["buffalo_l", "buffalo_s"])
def test_a_pack_that_is_downloaded_already_opens_as_it_is(pack, models, server, name):
    shutil.copytree(pack, models / name)
    assert (open_pack(name, server.url).name, server.requests) == (name, [])


@needs_cpu_build
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_was_asked_for_is_never_replaced_by_the_cpu(pack):
    assert choose_device("auto") == "cpu"
    with pytest.raises(WebfaceError, match="A GPU was asked for"):
        choose_device("cuda")
    with pytest.raises(WebfaceError, match="A GPU was asked for"):
        open_session(pack / "centerface.onnx", "cuda")
