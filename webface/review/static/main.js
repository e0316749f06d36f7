// The views' addresses, and the keyboard.

import { historyView } from "./history.js";
import { isBusy, show, showState, undo } from "./page.js";
import { queueView } from "./queue.js";
import { spotView } from "./spot.js";
import { subjectView } from "./subject.js";
import { subjectsView } from "./subjects.js";

const VIEWS = {
  queue: queueView,
  subjects: subjectsView,
  subject: subjectView,
  spot: spotView,
  history: historyView,
};

function route() {
  const [asked, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "queue";
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#${name}`) ? "page" : null;
  }
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  show(VIEWS[name](Object.fromEntries(new URLSearchParams(query))));
}

function press(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const scope = document.querySelector("dialog[open]") ?? document;
  const keyed = [...scope.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  if (keyed) {
    event.preventDefault();
    // A key that is held down must not answer a row of questions.
    if (!event.repeat && !(isBusy() && keyed.closest("main"))) keyed.click();
  } else if (key === "/" && scope === document) {
    event.preventDefault();
    const box = document.querySelector("main input");
    if (box) box.select();
    else location.hash = "subjects";
  }
}

document.querySelector("#undo").onclick = () => undo();
document.querySelector("#ask").onclick = () => document.querySelector("#help").showModal();
addEventListener("keydown", press);
addEventListener("hashchange", route);
setInterval(() => document.hidden || showState(), 4000);
showState();
route();
