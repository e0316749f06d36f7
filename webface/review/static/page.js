// Showing a view, and saving a decision.

import { button, empty, h } from "./dom.js";
import { get, post } from "./server.js";

const main = document.querySelector("main");
const toast = document.querySelector("#toast");
const whenUndone = new Map();
let view,
  shown = 0,
  isSaving = false,
  fading;

/** While the next thing is on its way, a key must not answer for it. */
export const isBusy = () => isSaving || main.ariaBusy === "true";

/** A view is an async function that gives the page's content. Without one, the last is drawn again. */
export async function show(next = view) {
  const mine = ++shown,
    isSame = next === view,
    scrolled = scrollY;
  view = next;
  main.ariaBusy = "true";
  const failed = (error) =>
    empty(
      "This could not be shown",
      error.message,
      button("r", "Try again", () => show()),
    );
  const content = await next().catch(failed);
  if (mine !== shown) return;
  main.replaceChildren(content);
  main.querySelector("[data-focus]")?.focus({ preventScroll: true });
  scrollTo(0, isSame ? scrolled : 0);
  main.ariaBusy = "false";
}

export function decide(step, onUndo) {
  return save("decide", step, (saved) => {
    whenUndone.set(saved.step, onUndo);
    say(saved.text);
  });
}

export function undo(step) {
  return save("undo", { step }, (undone) => {
    whenUndone.get(undone.step)?.();
    say(`Undone: ${undone.text}`);
  });
}

export async function save(path, body, onSaved) {
  if (isBusy()) return;
  isSaving = true;
  try {
    const saved = await post(path, body);
    onSaved?.(saved);
    showState();
    await show();
  } catch (error) {
    say(`Not saved. ${error.message}`, true);
  } finally {
    isSaving = false;
  }
}

export function say(message, isError = false) {
  toast.textContent = message;
  toast.classList.toggle("error", isError);
  toast.hidePopover();
  toast.showPopover(); // again, to be above any dialog
  clearTimeout(fading);
  fading = setTimeout(() => toast.hidePopover(), isError ? 12000 : 3500);
}

export async function showState() {
  const pill = document.querySelector("#export");
  const tell = (mood, ...text) => pill.replaceChildren(h(`span.pill.${mood}`, text));
  try {
    const state = await get("state");
    document.querySelector("#workspace").textContent = state.workspace;
    document.querySelector("#reviewer").textContent = state.reviewer;
    const build = [". Run ", h("code", "webface build"), "."];
    if (!state.built) tell("warn", "There is no export yet", build);
    else if (state.stale) tell("warn", `The export is out of date: ${state.stale}`, build);
    else tell("good", "The export is up to date");
  } catch (error) {
    tell("bad", error.message);
  }
}
