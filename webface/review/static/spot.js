// The spot check: a random sample, marked in its order and without scores, so that nothing leads the eye.

import { button, empty, h, number, percent, tab } from "./dom.js";
import { faceQuestion } from "./evidence.js";
import { decide, save } from "./page.js";
import { get } from "./server.js";

const POOLS = {
  accepted: {
    label: "Accepted faces",
    measure: "Purity",
    about: "the share of the dataset's faces that have the right name",
  },
  rejected: {
    label: "Rejected faces",
    measure: "Loss",
    about: "the share of the right faces that were left out",
  },
};
let preloaded;

export const spotView = (query) => async () => {
  const pool = query.pool === "rejected" ? "rejected" : "accepted",
    { measure, about } = POOLS[pool];
  const { sample, cards, estimate } = await get(`spot/${pool}`);
  const draw = (key, label) => button(key, label, () => save(`spot/${pool}`));

  function render(card) {
    const mark = (who) => {
      const isRight = pool === "accepted" ? who?.id === card.subject.id : !who;
      decide({ kind: isRight ? "right" : "wrong", draw: card.draw, subject: who?.id });
    };
    const note = `Face ${number(sample.marked + 1)} of ${number(sample.size)}. If you cannot tell, answer no. Each answer narrows the interval.`;
    const progress = h(
      "span.moves",
      h("progress", { value: sample.marked, max: sample.size }),
      draw(null, "Start afresh"),
    );
    return faceQuestion(card, note, mark, { extra: progress, isBlind: true });
  }

  function nothing() {
    if (!sample)
      return empty(
        `Measure the ${measure.toLowerCase()}`,
        `That is ${about}. Mark some faces, drawn at random, and the report will give it.`,
        draw("d", "Draw a sample"),
      );
    if (sample.lapsed)
      return empty(
        "This spot check has lapsed",
        "Over a tenth of the dataset has changed since its sample was drawn.",
        draw("d", "Draw a new sample"),
      );
    return empty(
      "The sample is marked",
      `${measure} is ${about}.`,
      ["The next ", h("code", "webface build"), " puts it in the export and the report."],
      draw(null, "Draw a new sample"),
    );
  }

  const figure =
    estimate &&
    !estimate.lapsed &&
    h(
      "span.end.estimate",
      h("b", `${measure} ${percent(estimate.share)}`),
      h(
        "span.quiet",
        ` 95% interval ${percent(estimate.low)} to ${percent(estimate.high)} · ${number(estimate.wrong)} wrong of ${number(estimate.marked)}`,
      ),
    );
  const [card, next] = cards.map(render);
  preloaded = next;
  const tabs = Object.entries(POOLS).map(([code, { label }]) =>
    tab(`#spot?pool=${code}`, code === pool, label, null, code[0]),
  );
  return h("div", h("nav.tabs", tabs, figure), card ?? nothing());
};
