/** What a view is, and the parts that several views share. */

import { ask } from "../api.js";
import { make } from "../dom.js";
import { hiddenPlots, navigate } from "../state.js";
import { Timeline } from "../timeline/timeline.js";

/** @import { Status } from "../routes.js" */

/**
 * A view that is open. After each change of the state, its timeline is updated and then the view.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {Timeline} [timeline] The timeline that the keys pan and zoom.
 * @property {() => void} [update] Brings the rest of the view in line with the state.
 */

/**
 * Makes the timeline of the chosen wave, which goes above a view that has no timeline of its own. A
 * trace without waves has none.
 * @param {Status} status
 */
export function waveTimeline(status) {
  if (!status.trace?.has_waves) {
    return undefined;
  }
  return new Timeline(status, {
    load: (viewport) => ask("rows/wave", viewport),
  });
}

/**
 * Opens the Code view at an instruction, with the source following it.
 * @param {number} line
 */
export function openInCode(line) {
  navigate({ view: "code", line, file: null, pin: null });
}

/**
 * Makes a check box for each plot, which shows or hides it.
 * @param {string[]} names
 */
export function plotCheckBoxes(names) {
  return names.map((name) => {
    const box = make("input", {
      type: "checkbox",
      checked: !hiddenPlots().includes(name),
      onchange: () => togglePlot(name),
    });
    return make("label", {}, box, name);
  });
}

/**
 * Hides a plot that is shown, or shows one that is hidden.
 * @param {string} name
 */
function togglePlot(name) {
  const hidden = new Set(hiddenPlots());
  if (hidden.has(name)) {
    hidden.delete(name);
  } else {
    hidden.add(name);
  }
  navigate({ hide: [...hidden].join("\n") });
}
