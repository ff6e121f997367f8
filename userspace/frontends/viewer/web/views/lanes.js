/** The views that are a timeline and little else. */

import { ask, latest } from "../api.js";
import { div, fill, make, select, span, withTip } from "../dom.js";
import { number, short } from "../format.js";
import { go, hiddenPlots, state } from "../state.js";
import { Timeline } from "../timeline.js";

/** @typedef {import("../api.js").Status} Status */

/** @param {string} route @returns {(status: Status) => import("../api.js").View} */
export const lanes = (route) => (status) => {
  const timeline = new Timeline(status, route, { fills: true });
  return { element: timeline.element, timeline, update() {} };
};

/** A box for each plot, which hides it. @param {string[]} names */
export function plotChoices(names) {
  const toggle = (/** @type {string} */ name) =>
    go({
      hide: (hiddenPlots().includes(name)
        ? hiddenPlots().filter((other) => other !== name)
        : [...hiddenPlots(), name]
      ).join("\n"),
    });
  return names.map((name) =>
    make(
      "label",
      {},
      make("input", {
        type: "checkbox",
        checked: !hiddenPlots().includes(name),
        onchange: () => toggle(name),
      }),
      name,
    ),
  );
}

/** @typedef {{label: string, cells: {place: string, value: number | null}[]}} Engine */

/** @param {Engine[]} engines */
function heatMap(engines) {
  const largest = Math.max(
    ...engines.flatMap(({ cells }) => cells.map(({ value }) => value ?? 0)),
    1e-9,
  );
  return engines.map(({ label, cells }) => {
    const cell = (/** @type {Engine["cells"][0]} */ { place, value }) => {
      const share = (value ?? 0) / largest;
      const css = {
        background: `color-mix(in srgb, var(--A) ${100 * share}%, var(--panel))`,
        color: share > 0.6 ? "#fff" : "",
      };
      return withTip(
        make(
          "div",
          { css },
          cells.length <= 4 || value === null ? short(value) : "",
        ),
        `${place}: ${number(value)} per second`,
      );
    };
    return div("heat", span("clip", label), ...cells.map(cell));
  });
}

/** @param {Status} status @returns {import("../api.js").View} */
export function recording(status) {
  const [timeline, choice, heat, plots] = [
    new Timeline(status, "recording", { fills: true }),
    div("bar"),
    div(""),
    div("checks"),
  ];
  const side = div(
    "side",
    make("h2", {}, "Engines, over the visible time"),
    choice,
    heat,
    make("h2", {}, "Plots"),
    plots,
  );
  let shown = "";
  const update = latest(async () => {
    const [from, to] = timeline.range();
    /** @type {{choices: string[], chosen: string | null, rows: Engine[], plots: string[]}} */
    const answer = await ask("heat", { from, to, text: state.heat });
    side.hidden = answer.plots.length === 0;
    fill(
      heat,
      ...heatMap(answer.rows),
      !answer.chosen &&
        div("faint", "No counter was recorded for each engine."),
    );
    if (shown === `${answer.chosen} ${state.hide}`) return;
    shown = `${answer.chosen} ${state.hide}`;
    fill(
      choice,
      answer.chosen &&
        select(
          "Counter",
          answer.choices.map((name) => [name, name]),
          answer.chosen,
          (name) => go({ heat: name }),
        ),
    );
    fill(plots, ...plotChoices(answer.plots));
  });
  return { element: div("split", timeline.element, side), timeline, update };
}
