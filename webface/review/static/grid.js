// A grid of faces, to move about in and select from.

import { h, moment, stepInGrid } from "./dom.js";
import { faceImage, openPhoto, words } from "./pictures.js";

const DECIDED = { accept: "accepted", reject: "rejected", seed: "seed" };

/** `place.cursor` outlasts the grid. `chosen()` is the selection, or else the face under the cursor. */
export function faceGrid(faces, place, onSelect) {
  const selected = new Set();
  const tiles = faces.map((face, at) =>
    tile(face, {
      onclick: (event) => (event.shiftKey ? extend(at) : (moveTo(at), toggle())),
      ondblclick: () => openPhoto(face.photo, face),
    }),
  );
  const element = h(
    "div.grid",
    {
      role: "listbox",
      "aria-multiselectable": "true",
      "aria-label": "Faces",
      tabindex: 0,
      "data-focus": "",
      onkeydown,
    },
    tiles,
  );
  const atCursor = () => faces[place.cursor];

  function paint() {
    tiles.forEach((one, at) => {
      one.ariaSelected = String(selected.has(at));
      one.classList.toggle("cursor", at === place.cursor);
    });
    onSelect(selected.size);
  }

  function moveTo(at) {
    place.cursor = at;
    tiles[at].scrollIntoView({ block: "nearest" });
    paint();
  }

  function toggle() {
    if (!selected.delete(place.cursor)) selected.add(place.cursor);
    paint();
  }

  function extend(to) {
    for (let at = Math.min(to, place.cursor); at <= Math.max(to, place.cursor); at++) selected.add(at);
    moveTo(to);
  }

  function onkeydown(event) {
    const to = event.altKey ? null : stepInGrid(element, place.cursor, event.key);
    if (to !== null) (event.shiftKey ? extend : moveTo)(to);
    else if (event.key === " ") toggle();
    else if (event.key === "Enter") openPhoto(atCursor().photo, atCursor());
    else if (event.key === "Escape") (selected.clear(), paint());
    else if (event.key === "a" && (event.ctrlKey || event.metaKey))
      (faces.forEach((_, at) => selected.add(at)), paint());
    else return;
    event.preventDefault();
  }

  place.cursor = Math.max(Math.min(place.cursor, faces.length - 1), 0);
  paint();
  return {
    element,
    atCursor,
    chosen: () => (selected.size ? [...selected].map((at) => faces[at]) : [atCursor()]),
  };
}

function tile(face, handlers) {
  const { decision, label, out } = face,
    isOut = Boolean(label || out);
  const note = face.stale
    ? "not built"
    : label
      ? label.name
      : out
        ? words(out.reason)
        : decision && DECIDED[decision.kind];
  const title = [out?.meaning, out?.detail, decision && `Decided by ${decision.who}, ${moment(decision.at)}`];
  const mood = !decision ? "plain" : isOut ? "bad" : "good";
  return h(
    "div.tile",
    {
      role: "option",
      title: title.filter(Boolean).join("\n"),
      "data-ruled-out": Boolean(decision) && isOut,
      ...handlers,
    },
    faceImage(face, "lazy"),
    h("div.caption", note && h(`span.pill.${mood}`, note), h("span.quiet", face.score?.toFixed(3))),
  );
}
