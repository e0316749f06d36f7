"""Print each command's result on standard output, as text or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from webface.dataset.formats import FORMATS
from webface.rules.reasons import Reason
from webface.util.text import printable

if TYPE_CHECKING:
    from webface.pipeline import Built, Comparison, Evaluation, Funnel, Preview, Run, SourceSummary

_NAMES_SHOWN = 8


def show_funnel(funnel: "Funnel", as_json: bool = False) -> None:
    if as_json:
        print(json.dumps(funnel.as_json(), indent=2))
        return
    show_deferred(funnel)
    if (files := funnel.files) and files.total:
        print(f"{sum(files.dropped.values()):,} of {files.total:,} files removed")
        _show_dropped(files.dropped)
        print(f"Bystanders' faces, which cost no file: {funnel.bystanders:,}.\n")
    if funnel.dropped_pages:
        print("Pages, categories and rows")
        _show_dropped(funnel.dropped_pages)
    for title, step in funnel.steps().items():
        waiting = f", {step.waiting:,} waiting" if step.waiting else ""
        print(f"{title.capitalize():<9}{step.total:>9,} found, {step.kept:,} kept{waiting}")
        _show_dropped(step.dropped)
    _show_groups(funnel)
    poses = [f"{pose['labelled']:,} of {pose['faces']:,} {name} faces" for name, pose in funnel.poses.items()]
    if poses:
        print(f"Labelled, by pose: {', '.join(poses)}.")
    if funnel.expected_wrong is not None:
        print(f"Wrong labels to expect in the dataset: about {funnel.expected_wrong:,.1f}.")
    if funnel.doubtful_pairs:
        print(f"Pairs of subjects who may be one person, and wait for review: {funnel.doubtful_pairs:,}.")
    if funnel.waiting_decisions:
        print(f"Decisions that the next `webface build` will apply: {funnel.waiting_decisions:,}.")
    elif funnel.questions and not funnel.next_stage:
        print(f"Questions for `webface review`, the most doubtful first: {funnel.questions:,}.")
    if funnel.unknown_age:
        print(
            f"The age of {funnel.unknown_age:,} of the subjects is unknown: no source gives a date of birth."
        )
    for conflict in funnel.conflicts[:_NAMES_SHOWN]:
        print(printable(f"Conflicting dates: {conflict}"))
    if len(funnel.conflicts) > _NAMES_SHOWN:
        print(f"... of {len(funnel.conflicts):,} such conflicts. `webface status --json` has them all.")
    if not funnel.links.total and funnel.next_stage != "crawl":
        print("No photos yet. Give `webface build` a roster, a site, a photo list or a folder.")
    elif funnel.next_stage and not funnel.waiting_decisions and not funnel.deferred:
        print(f"The {funnel.next_stage} stage has work left. `webface build` resumes from there.")


def show_deferred(funnel: "Funnel") -> None:
    if funnel.deferred:
        print(printable(str(funnel.deferred)))
        print("Until then every count is partial, and people may be missing for that reason alone.")


def show_preview(preview: "Preview", as_json: bool) -> None:
    if as_json:
        print(json.dumps(preview.as_json(), indent=2))
        return
    rows = [("Name", "Id", "Born", "Photos", "Would be")]
    for person in preview.people:
        verdict = f"left out, {person.reason}: {person.detail}" if person.reason else "in"
        rows.append((person.name, person.id, person.born or "unknown", f"{person.photos:,}", verdict))
    _show_table(rows, "<<<><")
    if preview.minors:
        print(f"Left out as under 18: {preview.minors:,}")
    if preview.unresolved:
        print("\nNot resolved")
    for row in preview.unresolved:
        print(printable(f"  {row.asked}: {row.reason} ({row.detail})"))
    for title, dropped in (
        ("Pages and categories", preview.dropped_pages),
        ("Photos", preview.dropped_links),
    ):
        if dropped:
            print(f"\n{title} skipped")
            _show_dropped(dropped)
    remaining = sum(not person.reason for person in preview.people)
    print(f"\nAt most {remaining:,} of these people will be in the dataset: not every photo shows a face.")
    print(f"Photos to fetch: {preview.downloads:,}, which takes at least {_duration(preview.seconds)}.")


def show_dataset(built: "Built") -> None:
    description = built.description
    unchanged = "" if built.work["export"] else " (unchanged)"
    total = f"{description['faces']:,} faces of {description['subjects']:,} people"
    title = "Partial dataset" if built.funnel.deferred else "Dataset"
    print(printable(f"{title}: {total} in {built.dataset}{unchanged}"))
    if changes := built.changes:
        print(
            f"Since the last export: {changes.faces_added:,} faces added, {changes.faces_removed:,} removed."
        )
        for title, names in (("added", changes.people_added), ("removed", changes.people_removed)):
            if names:
                more = f", and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
                print(printable(f"People {title}: {', '.join(names[:_NAMES_SHOWN])}{more}"))
    _show_skipped(description["settings"])
    for split, size in (description.get("splits") or {}).items():
        print(f"In {split}: {size['faces']:,} faces of {size['subjects']:,} people.")
    if held_out := description["held_out"]:
        print("Held out: {faces:,} faces of {subjects:,} more, in {pairs:,} pairs.".format(**held_out))
    if FORMATS[description["format"]].is_packed:
        faces = (description.get("splits") or {"train": description})["train"]["faces"]
        print(f"For the trainer's config: num_classes = {description['classes']}, num_image = {faces}")
    if (release := description["release"]) and release["since"]:
        counts = "people +{subjects_added:,} -{subjects_removed:,}, faces +{faces_added:,} -{faces_removed:,}"
        print(f"Since {release['since']}: {counts.format(**release)}.")
    if release and release["withheld"]:
        print(f"Withheld, since their licence is not known to allow it: {release['withheld']:,} faces.")
    if (rebuilt := description["rebuilt"]) and rebuilt["missing"]:
        print(f"Faces that could not be collected: {rebuilt['missing']:,}. findings.csv says why.")
    if built.report:
        print(printable(f"Report: {built.report.resolve()}"))


def show_sources(sources: list["SourceSummary"], as_json: bool) -> None:
    if as_json:
        print(json.dumps([asdict(source) for source in sources], indent=2))
    elif not sources:
        print("No sources yet. Give `webface build` a roster, a site, a photo list or a folder.")
    else:
        rows = [
            (
                source.name,
                source.kind,
                f"{source.people:,}",
                f"{source.photos:,}",
                source.state,
                source.location,
            )
            for source in sources
        ]
        _show_table([("Name", "Kind", "People", "Photos", "State", "Location"), *rows], "<<>><<")


def show_run(run: "Run") -> None:
    best, untrained = run.best, run.history[0]
    print(
        printable(f"Run: {run.plan.model}, as of epoch {best.number} of {run.plan.epochs}, in {run.folder}")
    )
    print(
        f"Verification of {run.held_out_people} held-out people: {best.held_out:.1f}% "
        f"({untrained.held_out:.1f}% {run.initial_state})."
    )
    if trouble := run.trouble():
        print(trouble)


def show_evaluation(evaluation: "Evaluation", as_json: bool) -> None:
    from webface.model.evaluation.tables import as_markdown
    from webface.util.console import log

    print(json.dumps(evaluation.as_json(), indent=2) if as_json else printable(as_markdown(evaluation)))
    log(f"The tables, the JSON, the scores and the ROC curves are in {evaluation.folder}")


def show_comparison(comparison: "Comparison", as_json: bool) -> None:
    from webface.model.evaluation.comparison_report import as_markdown
    from webface.util.console import log

    print(json.dumps(comparison.as_json(), indent=2) if as_json else printable(as_markdown(comparison)))
    log(f"The table, the JSON and the plot are in {comparison.folder}")


def show_address(address: str) -> None:
    print(f"The review page is at {address} (Ctrl-C ends it)", flush=True)


def show_work(count: int, what: str) -> None:
    print(f"{count:,} {what}." if count else "Nothing new to do.")


def _show_groups(funnel: "Funnel") -> None:
    if not funnel.group_by:
        return
    rows: list[Sequence[str]] = [(funnel.group_by, "People", "Kept", "Tags", "Kept", "Share", "Dropped")]
    for value, steps in funnel.groups.items():
        people, tags = steps["subjects"], steps["tags"]
        counts = (f"{number:,}" for number in (people.total, people.kept, tags.total, tags.kept))
        share = f"{tags.kept / tags.total:.1%}" if tags.total else ""
        reasons = ", ".join(f"{number:,} {code}" for code, number in tags.dropped.items())
        rows.append((value or "(empty)", *counts, share, reasons))
    print()
    _show_table(rows, "<>>>>><")
    print()


def _show_skipped(settings: dict[str, object]) -> None:
    """Say which cleaning steps an export was made without, if any."""
    from webface.settings import CLEANING_STEPS

    skipped = ", ".join(step for step in CLEANING_STEPS if settings.get(step) is False)
    if settings.get("method") == "paper":
        print(
            f"Not cleaned: --method paper has none of the cleaning steps, so these were skipped: {skipped}."
        )
    elif skipped:
        print(f"Not clean: these steps were skipped: {skipped}. `webface build --skip none` turns them on.")


def _show_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Print aligned columns. `alignments` has a "<" or a ">" for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True))
        print(printable("  ".join(cells).rstrip()))


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def _show_dropped(dropped: dict[str, int]) -> None:
    for code, count in dropped.items():
        print(f"{-count:>18,} {code:<16}{Reason(code).meaning}")
