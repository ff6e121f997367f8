/** The tab of a kernel's calls: how their durations are spread, and a table of them. */

import { ask } from "../api.js";
import { div, fact, heading, make, note, span } from "../dom.js";
import { counted, formatDuration, formatTimes } from "../format.js";
import { changesFor, link } from "../links.js";
import { navigate, partQuery, state } from "../state.js";
import { sortQuery, tableSection } from "../table.js";
import { withTooltip } from "../tooltip.js";

/** @import { CallList, Destination, DurationBar } from "../routes.js" */

/**
 * Makes the tab.
 * @param {string} kernel
 */
export async function callsTab(kernel) {
  const { shortest, longest, order } = state;
  const hasBin = shortest !== null && longest !== null;
  const list = await ask("kernel/calls", {
    ...partQuery(),
    ...sortQuery(order),
    name: kernel,
    durations: hasBin ? [shortest, longest] : null,
  });
  const { calls } = list;
  const table = tableSection(calls, {
    chosen: calls.links.findIndex(
      (to) => to?.kind === "call" && to.call === state.call,
    ),
    follow: (/** @type {Destination} */ to) => ({ ...changesFor(to), kernel }),
    sorting: { order, changes: (next) => ({ order: next }) },
  });
  if (hasBin) {
    const showAll = link(() => ({ shortest: null, longest: null }), "Show all");
    const limit = `Only the calls of ${formatTimes(shortest, longest)}. `;
    table?.firstChild?.after(note(limit, showAll));
  }
  return [div("sections calls", spreadSection(list), table)];
}

/**
 * Makes the histogram of the durations, with their percentiles.
 * @param {CallList} list
 */
function spreadSection({ histogram, spread }) {
  if (histogram.length === 0) {
    return null;
  }
  const tallest = Math.max(...histogram.map(({ calls }) => calls));
  const first = histogram[0];
  const last = histogram[histogram.length - 1];
  const grows = last.to - last.from > 2 * (first.to - first.from + 1);
  /** @type {(ns: number) => string} */
  const formatEnd = (ns) =>
    formatDuration(ns, Math.min(ns, last.to - first.from) / 100);
  const percentiles = spread.columns.map(({ label }, column) =>
    fact(label, spread.rows[0][column]),
  );
  return make(
    "section",
    { className: "spread" },
    heading("The spread of the durations"),
    div("histogram", ...histogram.map((bar) => durationBar(bar, tallest))),
    div(
      "ends faint",
      span("", formatEnd(first.from)),
      span("", grows ? "logarithmic" : ""),
      span("", formatEnd(last.to - 1)),
    ),
    make("dl", { className: "facts small" }, ...percentiles),
    note("A click on a bar lists its calls."),
  );
}

/**
 * Makes one bar of the histogram.
 * @param {DurationBar} bar
 * @param {number} tallest The calls of the tallest bar.
 */
function durationBar({ from, to, calls }, tallest) {
  const text = `${counted(calls, "call")} of ${formatTimes(from, to)}`;
  const isChosen = state.shortest === from && state.longest === to;
  const height = `${(100 * calls) / tallest}%`;
  const bar = make(
    "button",
    { className: isChosen ? "chosen" : "", ariaLabel: text, disabled: !calls },
    calls > 0 && make("i", { className: "calls", css: { height } }),
  );
  bar.onclick = () =>
    navigate({
      shortest: isChosen ? null : from,
      longest: isChosen ? null : to,
    });
  return withTooltip(bar, text);
}
