"""Find or download a model pack: a folder of ONNX files with a detector and a recogniser."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from webface.errors import WebfaceError
from webface.vision.network_files import DetectorFile, RecogniserFile

_MODEL_ZOO = "https://github.com/deepinsight/insightface/releases/download/v0.7"
# As InsightFace publishes them for that release, in server/backend/insightface_server/models/packages.py.
_ARCHIVE_SHA256 = {
    "antelopev2": "8e182f14fc6e80b3bfa375b33eb6cff7ee05d8ef7633e738d1c89021dcf0c5c5",
    "buffalo_l": "80ffe37d8a5940d59a7384c201a2a38d4741f2f3c51eef46ebb28218a7b0ca2f",
    "buffalo_m": "d98264bd8f2dc75cbc2ddce2a14e636e02bb857b3051c234b737bf3b614edca9",
    "buffalo_sc": "57d31b56b6ffa911c8a73cfc1707c73cab76efe7f13b675a05223bf42de47c72",
}
# buffalo_s has no published hash. It is buffalo_sc with more networks, which webface never runs.
_SUBSTITUTES = {"buffalo_s": "buffalo_sc"}
ZOO_PACKS = tuple(sorted([*_ARCHIVE_SHA256, *_SUBSTITUTES]))


@dataclass(frozen=True)
class Pack:
    """A pack's two networks, located and hashed but not loaded."""

    name: str
    detector: DetectorFile
    recogniser: RecogniserFile

    @property
    def sha256(self) -> str:
        return hashlib.sha256((self.detector.sha256 + self.recogniser.sha256).encode()).hexdigest()


def open_pack(pack: str | Path, zoo: str = _MODEL_ZOO) -> Pack:
    """Open a pack's folder, or one of InsightFace's packs by name. Any other networks in it are ignored."""
    # onnx is slow to import, and workers never need it.
    from webface.vision.pack_folder import PackFolder

    folder = locate_pack(pack, zoo)
    networks = PackFolder(folder)
    return Pack(folder.resolve().name, networks.detector(), networks.recogniser())


def locate_pack(pack: str | Path, zoo: str = _MODEL_ZOO) -> Path:
    """Return a pack's folder. One that is given by name is downloaded if need be."""
    return pack if isinstance(pack, Path) else _download(pack, zoo)


def _download(name: str, zoo: str) -> Path:
    from webface.util.downloads import DownloadError, download_archive  # workers never need these

    # InsightFace's own folder, so that a pack is downloaded once for both programs.
    folder = Path.home() / ".insightface" / "models" / name
    if folder.is_dir():
        return folder
    if name in _SUBSTITUTES:
        return _download(_SUBSTITUTES[name], zoo)
    if name not in ZOO_PACKS:
        raise WebfaceError(f"The pack '{name}' is neither a folder nor one of {', '.join(ZOO_PACKS)}.")
    try:
        return download_archive(f"{zoo}/{name}.zip", _ARCHIVE_SHA256[name], folder)
    except DownloadError as error:
        raise WebfaceError(
            f"The pack {name} is needed, but {error}. Give a folder of ONNX files with --pack."
        ) from error
