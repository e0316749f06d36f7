import itertools

import pytest
from PIL import Image

from webface import pipeline
from webface.demo.orl import load_portraits


@pytest.fixture(scope="session")
def export(built):
    return built / "dataset"


@pytest.fixture(scope="session")
def run(export, tmp_path_factory):
    return pipeline.train(export, tmp_path_factory.mktemp("trained"), model="ni2020", epochs=30)


@pytest.fixture(scope="session")
def strangers():
    """Four photos, in LFW's framing, of each of 12 people who are not in the export."""

    def framed(portrait):
        photo = Image.new("RGB", (250, 250), "grey")
        photo.paste(portrait.resize((120, 146)), (65, 45))
        return photo

    return {f"Person_{who}": [framed(shot) for shot in load_portraits()[who][:4]] for who in range(13, 25)}


@pytest.fixture(scope="session")
def lfw(strangers, tmp_path_factory):
    """A folder with lfw/ and pairs.txt: three folds of four people, and twelve pairs of each kind."""
    root, names, lines = tmp_path_factory.mktemp("benchmark"), list(strangers), ["3\t12"]
    for name, photos in strangers.items():
        (root / "lfw" / name).mkdir(parents=True)
        for number, photo in enumerate(photos, 1):
            photo.save(root / "lfw" / name / f"{name}_{number:04}.jpg", quality=95)
    for fold in (names[:4], names[4:8], names[8:]):
        lines += [f"{name}\t1\t{number}" for name in fold for number in (2, 3, 4)]
        lines += [f"{one}\t2\t{other}\t3" for one, other in itertools.permutations(fold, 2)]
    (root / "pairs.txt").write_text("\n".join(lines) + "\n")
    return root
