"""The manual's examples run, its links resolve, and it documents the whole command line.

Each page's examples run in order, in a scratch folder that holds small stand-ins for the files they name.
"""

import io
import json
import re
import shlex
import shutil
import subprocess
import tomllib
import warnings
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import onnx
import pytest
import torch
from markdown_it import MarkdownIt
from PIL import Image
from threadpoolctl import threadpool_limits
from typer.main import get_command

from tests.helpers import Server, query, read_csv, saved, webface, write_list
from webface import pipeline
from webface.cli.main import app
from webface.demo.sample_data import load_portraits
from webface.rules.reasons import Reason
from webface.settings import Settings
from webface.util.recordio import pack_record
from webface.vision.pack import open_pack
from webface.vision.pack_config import PackConfig
from webface.vision.worker import check_pack_runs

ROOT = Path(__file__).parents[1]
COMMANDS = get_command(app).commands
PAGES = sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# Their commands are those of the benchmarks and of the test suite itself.
DEVELOPER_PAGES = {"docs/benchmarks.md", "docs/cfp-run.md", "docs/development.md"}
MANUAL = [page for page in PAGES if page not in DEVELOPER_PAGES]

# Every other command in the manual is run.
NOT_RUN = {
    "It installs packages, as every make target may.": [
        "make demo",
        "make test",
        "make install",
        "make install GPU=1",
        'make build SOURCE=photos.csv WORKSPACE=mine ARGS="--min-images 5"',
        'pip install ".[demo,train]"',
    ],
    "It only changes the user's shell.": ["source .venv/bin/activate"],
    "It needs another machine.": ["ssh -L 8765:127.0.0.1:8765 SERVER"],
    "It needs four GPUs.": [
        "torchrun --nproc-per-node 4 -m webface train mine/dataset -w mine --batch-size 2048"
    ],
    "It starts or joins a Ray cluster.": [
        "webface build photos.csv -w mine --executor ray",
        "RAY_ADDRESS=head:6379 webface build photos.csv -w /shared/mine --executor ray",
    ],
    "It needs the live Wikimedia.": [
        "webface crawl examples/roster.csv -w mine --contact you@example.org --dry-run",
        "webface build examples/roster.csv -w mine",
    ],
    "It serves until it is interrupted.": ["webface review -w mine", "webface review -w first"],
}
NOT_RUN_COMMANDS = [command for commands in NOT_RUN.values() for command in commands]
FILE_TOOLS = {"cat", "mv"}
DATA_LANGUAGES = {"csv", "text"}  # such blocks show a file or a layout, and have nothing to run
EXAMPLE_SITE = "https://example.org"


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(text_of(page))


def inline_tokens(page):
    return [child for token in tokens_of(page) for child in token.children or ()]


def examples_of(page):
    """Return the page's (language, code) examples. Each line of a shell block is one, without its comment."""
    examples = []
    for block in (token for token in tokens_of(page) if token.type in ("fence", "code_block")):
        if block.info == "sh":
            examples += [("sh", line.partition(" #")[0].strip()) for line in block.content.splitlines()]
        elif block.info not in DATA_LANGUAGES:
            examples.append((block.info, block.content))
    return examples


def runnable_examples(page):
    return [(language, code) for language, code in examples_of(page) if code not in NOT_RUN_COMMANDS]


def make_targets():
    rules = re.findall(r"(?m)^(?:COMMANDS := (.*)|([a-z -]+):)", text_of("Makefile"))
    return " ".join(map(" ".join, rules)).split()


# Stand-ins


@pytest.fixture(scope="module")
def site():
    with Server() as server:
        yield server


def export_by_tracing(network, example, *, input_names, output_names, export=torch.onnx.export, **_):
    """Export with PyTorch's older exporter, which is many times quicker than the one that `train` uses."""
    names = {"input_names": input_names, "output_names": output_names}
    with warnings.catch_warnings(action="ignore"):
        export(network, example, file := io.BytesIO(), dynamo=False, **names)
    return SimpleNamespace(model_proto=onnx.load_from_string(file.getvalue()))


@pytest.fixture(scope="module")
def shortcuts(tmp_path_factory):
    """Give the examples a home folder of their own, and leave out slow work that other tests cover."""
    home = tmp_path_factory.mktemp("home")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on so few faces, more threads only wait for each other
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1):
        patch.setenv("HOME", str(home))
        patch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
        patch.setattr("webface.pipeline.context.open_pack", cache(open_pack))
        patch.setattr("webface.pipeline.context.check_pack_runs", cache(check_pack_runs))
        patch.setattr("torch.onnx.export", export_by_tracing)
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def stand_ins(shortcuts, pack, site, tmp_path_factory):
    """Return a folder with every file that the examples name. `mine` is built from photos.csv.

    They are made in `project` beside it, where the examples run, so that the workspaces have not moved.
    """
    folder = tmp_path_factory.mktemp("manual") / "project"
    portraits = load_portraits()
    write_downloads(pack, portraits)
    (folder / "work").mkdir(parents=True)
    (folder / "work/pack").symlink_to(pack)
    write_photo_lists(folder, portraits)
    write_datasets(folder, portraits)
    pipeline.build(folder / "photos.csv", folder / "mine", min_images=5, exclude="none")
    shutil.copytree(folder / "mine", folder / "theirs")
    publish_site_and_release(folder, site, portraits)
    return folder.rename(folder.with_name("stand-ins"))


def write_downloads(pack, portraits):
    """Put the default pack and a tiny LFW where their downloads would be."""
    shutil.copytree(pack, Path.home() / ".insightface/models/buffalo_l")
    lfw, names = Path.home() / ".cache/webface/lfw", ["Gil_Ames", "Hal_Best", "Ida_Cole", "Jo_Dunn"]
    for person, name in enumerate(names, 21):
        (lfw / name).mkdir(parents=True)
        for number in (1, 2):
            photo = Image.new("RGB", (250, 250), "grey")
            photo.paste(portraits[person][number].resize((120, 146)), (65, 45))
            photo.save(lfw / name / f"{name}_{number:04}.jpg")
    pairs = ["2\t2"]
    for first, second in (names[:2], names[2:]):
        pairs += [f"{first}\t1\t2", f"{second}\t1\t2"]
        pairs += [f"{first}\t{number}\t{second}\t{number}" for number in (1, 2)]
    (lfw / "pairs.txt").write_text("\n".join(pairs))


def write_photo_lists(folder, portraits):
    # `--hold-out 0.1` chooses the last two ids.
    ids = {"Ada": "p1", "Bo": "p2", "Cy": "p3", "Di": "p4", "Ed": "p7", "Flo": "p17"}
    named_files = {"ada-0": "portrait", "ada-1": "premiere", "bo-0": "portrait-bo"}
    (folder / "photos").mkdir()
    rows = []
    for person, (name, id_) in enumerate(ids.items(), 1):
        for shot, portrait in enumerate(portraits[person][:7]):
            stem = f"{name.lower()}-{shot}"
            file = f"photos/{named_files.get(stem, stem)}.jpg"
            portrait.save(folder / file, quality=95)
            rows.append([file, f"{name} Example", id_, "CC0"])
    header = ["image", "name", "id", "license"]
    write_list(folder / "photos.csv", rows, header)
    write_list(folder / "photos (1).csv", rows[:-1], header)
    portraits[11][0].save(folder / "photos/old.jpg")
    write_list(folder / "old.csv", [["photos/old.jpg", "Kit Example"]], ["image", "name"])
    (folder / "by-person/Ada_Example").mkdir(parents=True)
    portraits[1][9].save(folder / "by-person/Ada_Example/1.jpg", quality=95)


def write_datasets(folder, portraits):
    """Write the same people as numbered folders with a names file, and as a train.rec."""
    records, names = [], []
    for person, name in enumerate(["Ada", "Bo", "Cy", "Di", "Ed", "Flo"], 1):
        (person_folder := folder / f"CASIA-WebFace/{person:07}").mkdir(parents=True)
        names.append(f"{person:07} {name}_Example")
        for shot, portrait in enumerate(portraits[person][:6]):
            (person_folder / f"{shot}.jpg").write_bytes(jpeg := saved(portrait, quality=95))
            records.append(pack_record(len(records), person, jpeg))
    (folder / "casia-names.txt").write_text("\n".join(names))
    (folder / "faces_webface").mkdir()
    (folder / "faces_webface/train.rec").write_bytes(b"".join(records))


def publish_site_and_release(folder, site, portraits):
    """Serve a site with one person, and write a release whose links lead to that site."""
    person = json.dumps({"@type": "Person", "name": "Lu Example", "image": "/lu.jpg"})
    site.routes["/people/"] = '<a href="/people/lu/">Lu Example</a>'
    site.routes["/people/lu/"] = f'<script type="application/ld+json">{person}</script>'
    site.routes["/lu.jpg"] = saved(portraits[12][0])
    site.routes |= {f"/photos/{path.name}": path.read_bytes() for path in (folder / "photos").iterdir()}
    release = pipeline.export(folder / "theirs", out=folder / "path/to/v1", release="v1").dataset
    manifest = release / "manifest.csv"
    manifest.write_bytes(manifest.read_bytes().replace(b",photos/", f",{site.url}/photos/".encode()))


# Running the examples


def run_command(command, site):
    """Run one line of a shell block. Training gets no epochs, and any question is answered with yes."""
    words = shlex.split(command.replace(EXAMPLE_SITE, site.url))
    if words[0] in FILE_TOOLS:
        subprocess.run(words, check=True)
        return
    assert words[0] == "webface", f"This test cannot run `{command}`. Teach it to, or list that in NOT_RUN."
    if words[-2] == ">":
        del words[-2:]
    if words[1] == "build" and "--pack mine/runs/" in command:
        words += ["--method", "paper", "--skip", "labels"]  # an untrained network tells nobody apart
    if words[1] == "compare":
        words += ["--seeds", "2"]
    is_training = words[1] in ("train", "compare")
    result = webface(*words[1:], *(["--epochs", 0] if is_training else []), input="y\n")
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    assert result.stdout, f"`{command}` printed no result."
    # Give a run the name that it would have had with all its epochs.
    for run in Path().glob("*/runs/*-epochs0"):
        run.rename(run.with_name(run.name.removesuffix("-epochs0")))


def run_examples(page, site):
    for language, code in runnable_examples(page):
        match language:
            case "sh":
                run_command(code, site)
            case "python":
                exec(compile(code, page, "exec"), {})
            case "sql":
                query(Path("mine"), code)
            case "toml":
                (PackConfig if page.endswith("packs.md") else Settings).model_validate(tomllib.loads(code))
            case _:
                pytest.fail(f"{page} has a block in the language '{language}', which this test cannot run.")


@pytest.fixture
def scratch(stand_ins, monkeypatch):
    project = stand_ins.with_name("project")
    shutil.rmtree(project, ignore_errors=True)
    monkeypatch.chdir(shutil.copytree(stand_ins, project, symlinks=True))


TUTORIAL = "docs/tutorial.md"


@pytest.mark.parametrize("page", [page for page in MANUAL if runnable_examples(page) and page != TUTORIAL])
def test_a_pages_examples_run(page, scratch, site, monkeypatch):
    if "webface report" not in text_of(page):  # drawing its charts after every build is slow
        monkeypatch.setattr("webface.pipeline.commands.write_report", lambda *_: None)
    run_examples(page, site)


def test_the_tutorial_runs_and_finds_the_misfiled_photo(scratch, site, capfd):
    run_examples(TUTORIAL, site)
    assert "misfiled.jpg" in capfd.readouterr().out  # as `cat` printed findings.csv
    names = {row["image"]: row["name"] for row in read_csv(Path("first/dataset/manifest.csv"))}
    assert names["Cy_Example/9.jpg"] == "Cy Example"
    assert len(set(names.values())) == 6
    for promised in ("report.html", "rec/train.rec", "runs/ni2020/model.onnx"):
        assert Path("first", promised).exists()


@pytest.mark.parametrize("command", NOT_RUN_COMMANDS)
def test_a_command_that_cannot_run_here_is_still_valid(command):
    assert any(("sh", command) in examples_of(page) for page in MANUAL), "It is no longer in the manual."
    words = shlex.split(command)
    if words[0] == "make":
        assert words[1] in make_targets()
    elif "webface" in words:
        name, *arguments = words[words.index("webface") + 1 :]
        COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("page", MANUAL)
def test_commands_in_running_text_have_the_options_that_they_are_given(page):
    spans = [token.content.split() for token in inline_tokens(page) if token.type == "code_inline"]
    for _, name, *arguments in (words for words in spans if words[0] == "webface" and len(words) > 1):
        assert {word for word in arguments if word.startswith("-")} <= set(options_of(name))


# Links


def anchors_of(page):
    """Return the anchors that GitHub gives the page's headings."""
    tokens = tokens_of(page)
    headings = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(child.content for child in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def relative_links(page):
    """Return (file, anchor) for each link and image that stays within the repository."""
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline_tokens(page)]
    links = [urlsplit(unquote(target)) for target in targets if target]
    return [
        (((ROOT / page).parent / link.path if link.path else ROOT / page).resolve(), link.fragment)
        for link in links
        if not link.scheme
    ]


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in relative_links(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in relative_links("README.md")}
    assert [
        page for page in PAGES if page.startswith("docs/") and (ROOT / page).resolve() not in linked
    ] == []


def test_the_method_page_names_functions_that_exist():
    functions = re.findall(r"\[`(\w+)`\]\(\.\./(\S+?\.py)\)", text_of("docs/method.md"))
    functions = [(name, file) for name, file in functions if "/methods/" not in file]
    assert len(functions) >= 9
    assert [name for name, file in functions if f"\ndef {name}(" not in text_of(file)] == []


# Coverage


def options_of(command):
    return [option for parameter in COMMANDS[command].params for option in parameter.opts if option[0] == "-"]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_docs_and_a_make_target(name):
    commands = text_of("docs/reference/commands.md")
    pages = {"train": ["training"], "evaluate": ["evaluation"], "compare": ["training", "evaluation"]}
    reference = commands + "".join(
        text_of(f"docs/reference/{page}.md") for page in pages.get(name, ["settings"])
    )
    assert f"`{name}" in commands
    assert [option for option in options_of(name) if option not in reference] == []
    assert name in make_targets()


def test_each_setting_and_reason_has_docs():
    settings, reasons = text_of("docs/reference/settings.md"), text_of("docs/reference/reasons.md")
    assert [name for name in Settings.model_fields if f"`{name}`" not in settings] == []
    assert [reason for reason in Reason if f"`{reason}`" not in reasons] == []
