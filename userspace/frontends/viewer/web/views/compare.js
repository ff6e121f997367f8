/** The Compare view: how capture B differs from the baseline A. */

import { ask, whileBusy } from "../api.js";
import { div, fill, make, note, span } from "../dom.js";
import { FORGET_CAPTURE } from "../fields.js";
import { CAPTURE_LETTERS } from "../format.js";
import { changesFor, link } from "../links.js";
import { swatch } from "../palette.js";
import { tableSection } from "../table.js";

/** @import { State } from "../fields.js" */
/** @import { Comparison, Destination, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/** The indices of the two captures. */
const BASELINE = 0;
const OTHER = 1;

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function compareView(status) {
  const sides = [BASELINE, OTHER].map((index) => side(status, index));
  const changes = div("", note("Comparing…"));
  whileBusy(async () => {
    fill(changes, ...comparisonSections(await ask("comparison")));
  });
  return { element: div("page", div("sides", ...sides), changes) };
}

/**
 * Makes the name of one capture, which leads to its summary.
 * @param {Status} status
 * @param {number} capture
 */
function side({ captures, simulated_captures: isSimulated }, capture) {
  const open = () => ({ ...FORGET_CAPTURE, capture, view: "summary" });
  return div(
    "",
    make("b", {}, CAPTURE_LETTERS[capture]),
    link(open, captures[capture]),
    capture === BASELINE && span("faint", "the baseline"),
    isSimulated[capture] && make("mark", {}, "simulated"),
  );
}

/**
 * Makes the headlines, the warnings and the tables.
 * @param {Comparison} comparison
 */
function comparisonSections(comparison) {
  const { headlines, warnings, tables } = comparison;
  /** @type {(to: Destination) => Partial<State>} */
  const follow = (to) => following(to, comparison);
  const percent = comparison.threshold_percent;
  const threshold = `A change of time counts from ${percent}% on, and beyond its noise.`;
  return [
    ...headlines.map(({ text, trend }) => div(`verdict ${trend ?? ""}`, text)),
    headlines.length === 0 &&
      div("verdict", "The two have no times that could be compared."),
    ...warnings.map((text) => div("problem", `Take care: ${text}.`)),
    div(
      "legend",
      swatch("worse", "B is worse"),
      swatch("better", "B is better"),
      swatch("different", "added, removed or only different"),
      span("", threshold),
    ),
    ...tables.map((table) => tableSection(table, { follow })),
  ];
}

/**
 * Returns the changes that show what a row is about: in B, unless it is a kernel that only A has.
 * @param {Destination} to
 * @param {Comparison} comparison
 * @returns {Partial<State>}
 */
function following(to, { only_in_baseline: removed }) {
  const isRemoved = to.kind === "kernel" && removed.includes(to.name);
  return {
    ...FORGET_CAPTURE,
    ...changesFor(to),
    capture: isRemoved ? BASELINE : OTHER,
    run: "run" in to ? to.run : null,
  };
}
