// The list of subjects, and the search that the merge dialog shares.

import { address, empty, h, pager, plural, stepInGrid, tab } from "./dom.js";
import { faceImage, words } from "./pictures.js";
import { get } from "./server.js";

const SHOWN = { all: "All", in: "In the dataset", out: "Left out" };
const WAITING = { keep: "to be kept", drop: "to be dropped" };

export const subjectsView =
  ({ q = "", show = "all", start = 0 }) =>
  async () => {
    const tabs = h("nav.tabs");
    const { box, results } = await search({ q, show, start: Number(start) }, (query, found) => {
      history.replaceState(null, "", `#${address("subjects", query)}`);
      const links = Object.entries(SHOWN).map(([code, label]) =>
        tab(
          `#${address("subjects", { q: query.q, show: code })}`,
          code === show,
          label,
          code === show ? found.total : null,
        ),
      );
      tabs.replaceChildren(
        ...links,
        h("span.end", pager("subjects", query, query.start, found.page, found.total)),
      );
    });
    return h("div", h("div.searching", box, tabs), results);
  };

/** A box and its results. Without `onPick`, a result leads to its subject. */
export async function search(first, onFound, onPick) {
  const results = h("div.results"),
    box = h("input", {
      type: "search",
      placeholder: "Find a subject by name or id",
      maxlength: 500,
      value: first.q,
      "aria-label": "Find a subject",
      "data-focus": "",
      autofocus: Boolean(onPick),
    });
  let latest;

  function card(subject) {
    const attributes = { href: `#${address("subject", { id: subject.id })}`, title: subject.id };
    if (onPick) attributes.onclick = (event) => (event.preventDefault(), onPick(subject));
    const note = subject.decision?.waiting
      ? WAITING[subject.decision.kind]
      : subject.out && words(subject.out.reason);
    return h(
      "a.person",
      attributes,
      subject.faces[0] ? faceImage(subject.faces[0], "lazy") : h("span.face"),
      h(
        "span",
        h("b", h("bdi", subject.name)),
        subject.id !== subject.name && h("small.quiet", subject.id.replace(/^https?:\/\/[^/]+(?=\/.)/, "")),
        h("span.quiet", plural(subject.images, "face"), note && h("span.pill.warn", note)),
      ),
    );
  }

  async function find(query) {
    const found = await get("subjects", query);
    if (query.q !== box.value || (query !== first && !box.isConnected)) return;
    const none = query.q ? empty("Nobody has that name") : empty("There is nobody here");
    results.replaceChildren(found.subjects.length ? h("div.people", found.subjects.map(card)) : none);
    onFound?.(query, found);
  }

  box.oninput = () =>
    (latest = find({ ...first, q: box.value, start: 0 }).catch((error) =>
      results.replaceChildren(empty("The search failed", error.message)),
    ));
  box.onkeydown = async (event) => {
    if (event.key === "Escape" && !box.value && !onPick) box.blur();
    if (!["Enter", "ArrowDown"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    await latest;
    const [best, second] = results.querySelectorAll("a");
    // A merge takes a second look, and so does a name that fits several.
    if (event.key === "Enter" && !second && !onPick) best?.click();
    else best?.focus();
  };
  results.onkeydown = (event) => {
    const cards = [...results.querySelectorAll("a")],
      at = cards.indexOf(event.target);
    const to = at < 0 ? null : stepInGrid(event.target.parentElement, at, event.key);
    if (to === null) return;
    event.preventDefault();
    (event.key === "ArrowUp" && !at ? box : cards[to]).focus();
  };
  await find(first);
  return { box, results };
}
