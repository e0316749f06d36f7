import os
import re
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from tests.helpers import webface
from webface import pipeline
from webface.db.catalog import FORMAT, MIGRATIONS, open_catalog
from webface.db.schema import metadata
from webface.db.workspace import lock_workspace
from webface.settings import Settings, Stage, load_settings


def test_the_migrations_give_the_schema_that_the_code_uses(tmp_path):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == FORMAT
    with open_catalog(tmp_path / "catalog.sqlite").connect() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_a_catalog_from_a_newer_version_is_refused(tmp_path):
    pipeline.init(tmp_path)
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(pipeline.WebfaceError, match="newer webface"):
        pipeline.status(tmp_path)


def test_a_locked_workspace_refuses_a_second_stage_but_answers_status(tmp_path):
    with lock_workspace(tmp_path, Settings()):
        refusal = webface("detect", "-w", tmp_path).stderr
        assert re.search(rf"Another webface command .* process {os.getpid()} on .+, since 20", refusal)
        assert webface("status", "-w", tmp_path).returncode == 0


def test_options_are_saved_among_the_users_own_comments(tmp_path, monkeypatch):
    file = pipeline.init(tmp_path / "a?b#c%d", min_images=3) / "webface.toml"
    file.write_text("# my note\n" + file.read_text())
    (tmp_path / "names.txt").touch()
    monkeypatch.chdir(tmp_path)
    pipeline.init(file.parent, exclude="names.txt", pack=file.parent / "pack")
    assert load_settings(file) == Settings(
        min_images=3, exclude=(str(tmp_path / "names.txt"),), pack="./pack"
    )
    assert file.read_text().startswith("# my note\n")


@pytest.mark.parametrize(
    ("stage", "declared"),
    [
        (Stage.DETECT, "min_face"),
        (Stage.EMBED, "pack"),
        (Stage.SEED, "method"),
        (Stage.ASSIGN, "max_wrong"),
        (Stage.CURATE, "min_images"),
    ],
)
def test_a_stage_can_read_only_the_settings_that_are_declared_for_it(stage, declared):
    settings = Settings(min_face=64, pack="other", method="paper", max_wrong=0.01, min_images=3)
    restricted = settings.only(stage)
    assert getattr(restricted, declared) == getattr(settings, declared)
    undeclared = Settings.model_fields.keys() - settings.read_by(stage).keys()
    assert {"contact", "hold_out"} < undeclared
    for name in undeclared:
        with pytest.raises(AttributeError, match=name):
            getattr(restricted, name)
    assert settings.hold_out == 0  # the original keeps them all


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("min_images = 0", "min_images = 0. Input should be greater than or equal to 1"),
        ("min_image = 5", "No such setting"),
        ('method = "best"', "'consensus' or 'paper'"),
        ("exclude = []", '"none" alone'),
        ('contact = "a\\r\\nX-Header: b"', "one line of plain ASCII"),
        ('commons_api = "https://example.org/w/api.php"', "an address of Wikimedia's, or one on loopback"),
        ('[selectors."example.org"]\nname = "h1["', "selectors.example.org.name = .* Not a CSS selector"),
        ('[selectors."example.org"]\ntitle = "h1"', "The settings are people, name"),
        ("min_images 5", "not valid TOML.*line 1"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, message):
    (tmp_path / "webface.toml").write_text(line)
    with pytest.raises(pipeline.WebfaceError, match=message):
        pipeline.status(tmp_path)
