import shutil

import pytest

from tests.pipeline.synthetic import NAMES, Project, use_made_up_faces
from webface import pipeline


@pytest.fixture(scope="session")
def blank(tmp_path_factory):
    """A new workspace. Copying it is quicker than running the migrations."""
    return pipeline.init(tmp_path_factory.mktemp("blank") / "work", exclude="none", min_images=3)


@pytest.fixture
def project(blank, tmp_path, monkeypatch):
    """Eight made-up people with the ids 1 to 8, in list.csv. It is not built yet."""
    use_made_up_faces(monkeypatch)
    made = Project(tmp_path / "project")
    shutil.copytree(blank, made.work)
    made.sources["list.csv"] = [made.person(at, name, at) for at, name in enumerate(NAMES[:8], 1)]
    return made
