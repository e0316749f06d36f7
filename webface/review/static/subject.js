// One subject: their faces, and what can be decided about them.

import { address, button, empty, h, moment, openDialog, pager, plural, tab } from "./dom.js";
import { mainPhoto, name } from "./evidence.js";
import { faceGrid } from "./grid.js";
import { decide, say } from "./page.js";
import { faceButton, openPhoto, subjectLink } from "./pictures.js";
import { get } from "./server.js";
import { search } from "./subjects.js";

const TABS = {
  in: [
    "Named",
    "The least typical are first.",
    "No face has this name. Find theirs under “Left out”, and make it the seed.",
  ],
  out: ["Left out", "The nearest misses are first.", "No face in their photos was left out."],
  others: [
    "Under other names",
    "These went to others who are tagged in the same photo.",
    "Their photos gave nobody else a face.",
  ],
};

export function subjectView({ id = "", tab: shown = "in", start = 0 }) {
  const place = { cursor: 0 };
  return async () => {
    const subject = await get("subject", { id, tab: shown, start });
    const [, hint, none] = TABS[shown],
      tally = h("span.quiet");
    const grid = faceGrid(
      subject.grid,
      place,
      (count) => (tally.textContent = count ? `${plural(count, "face")} selected` : hint),
    );
    const tabs = Object.entries(TABS).map(([code, [label]], at) =>
      tab(
        `#${address("subject", { id, tab: code })}`,
        code === shown,
        label,
        subject.counts[code],
        `${at + 1}`,
      ),
    );
    const pages = pager("subject", { id, tab: shown }, Number(start), subject.page, subject.counts[shown]);
    const hasFaces = subject.grid.length > 0;
    return h(
      "div",
      heading(subject),
      h(
        "div.sticky",
        h("nav.tabs", tabs, h("span.end", pages)),
        hasFaces && h("div.actions", faceActions(subject, grid), tally),
      ),
      hasFaces ? grid.element : empty("No faces", none),
    );
  };
}

function heading(subject) {
  const { id, out, decision, into } = subject;
  const signed = (one) => `by ${one.who}, ${moment(one.at)}${one.waiting ? "; it waits for a build" : ""}`;
  const relations = subject.relations.map((other) => {
    const isOne = other.decision?.waiting ? other.decision.kind === "merge" : other.merged;
    const separate = button(null, "Separate", () => decide({ kind: "apart", subject: id, other: other.id }), {
      class: "small",
    });
    return h(
      "p",
      isOne ? "Merged with " : "Kept apart from ",
      subjectLink(other),
      other.decision && h("span.quiet", ` ${signed(other.decision)}`),
      " ",
      isOne && separate,
    );
  });
  const standing = out
    ? [h("span.pill.warn", "Left out"), ` ${out.meaning}`, out.detail && `: ${out.detail}`]
    : h(
        subject.minimum ? "span.pill.good" : "span.pill.plain",
        subject.minimum ? "In the dataset" : "Being built",
      );
  const actions = !into && [
    button("g", "Merge into…", () => chooseMerge(subject).catch((error) => say(error.message, true))),
    button("d", "Drop", () => decide({ kind: "drop", subject: id })),
    button("k", "Keep", () => decide({ kind: "keep", subject: id }), {
      title: "Keep them, though they have too few faces or seem to be in a benchmark",
    }),
  ];
  return h(
    "div.heading",
    h(
      "div",
      h("h1", name(subject)),
      h("p.quiet", id !== subject.name && id, subject.born && ` Born ${subject.born}.`),
      h("p", standing),
      decision && h("p", `${decision.kind === "drop" ? "Dropped" : "Kept"} ${signed(decision)}`),
      relations,
      h("div.actions", actions),
    ),
    subject.faces.length > 0 &&
      h(
        "figure",
        h("div.faces.typical", subject.faces.slice(0, 4).map(faceButton)),
        h("figcaption", "Most typical"),
      ),
    mainPhoto(subject),
  );
}

function faceActions(subject, grid) {
  const rule = (kind, who = subject) =>
    decide({ kind, subject: who.id, faces: grid.chosen().map(({ photo, box }) => ({ photo, box })) });

  function move() {
    const [first, ...rest] = grid.chosen();
    const names = first.others.filter((one) =>
      rest.every((face) => face.others.some((other) => other.id === one.id)),
    );
    if (!names.length)
      return say(
        `Nobody else is tagged in ${rest.length ? "all of these photos" : "this photo"}, and only a tag gives a face a name.`,
        true,
      );
    const choices = names.map((one, at) =>
      button(at < 9 ? `${at + 1}` : null, name(one), () => (dialog.close(), rule("accept", one)), {
        title: one.id,
      }),
    );
    const dialog = openDialog(
      "Move",
      h("h1", `Move ${plural(rest.length + 1, "face")} to`),
      h("div.choices", choices),
    );
  }

  return [
    button("a", "Accept", () => rule("accept"), { class: "yes" }),
    button("r", "Reject", () => rule("reject"), { class: "no" }),
    button("m", "Move to…", move),
    button("t", "Make the seed", () => rule("seed")),
    button("p", "Whole photo", () => openPhoto(grid.atCursor().photo, grid.atCursor())),
  ];
}

async function chooseMerge(subject) {
  const pick = (other) => (dialog.close(), decide({ kind: "merge", subject: subject.id, other: other.id }));
  const { box, results } = await search({ q: "", show: "all" }, null, pick);
  const dialog = openDialog(
    "Merge",
    h("div.merging", h("h1", "Merge ", name(subject), " into"), box, results),
  );
}
