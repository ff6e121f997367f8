/** Bars that are divided into parts, such as the parts of a GPU's time. */

import { div, heading, make, span } from "./dom.js";
import { formatPercent } from "./format.js";
import { changesFor, linkedText } from "./links.js";
import { cssColour, partColour, swatch } from "./palette.js";
import { navigate } from "./state.js";
import { withTooltip } from "./tooltip.js";

/** @import { BarChart, BarPart, StackedBar } from "./routes.js" */

/**
 * Makes a section with some bars and their legend. The legend of a lone bar has its percentages.
 * @param {BarChart} chart
 */
export function barChart({ title, bars }) {
  /** @type {Map<string, HTMLElement>} */
  const entries = new Map();
  for (const { label, colour, percent } of bars.flatMap(({ parts }) => parts)) {
    const share = bars.length === 1 && ` ${formatPercent(percent)}`;
    const entry = swatch(partColour(colour), linkedText(label), share);
    entries.set(`${colour} ${label.text}`, entry);
  }
  const rows = bars.map((bar) =>
    div(
      "labelled",
      bar.label && span("clip", linkedText(bar.label)),
      stackedBar(bar),
    ),
  );
  return make(
    "section",
    { className: "chart" },
    heading(title),
    ...rows,
    div("legend", ...entries.values()),
  );
}

/**
 * Makes one bar.
 * @param {StackedBar} bar
 */
export function stackedBar({ parts }) {
  return div("stack", ...parts.map(barPart));
}

/**
 * Makes one part of a bar. A click on it leads where its label does.
 * @param {BarPart} part
 */
function barPart({ label, colour, percent, size }) {
  const css = {
    flexGrow: String(percent),
    background: cssColour(partColour(colour)),
  };
  const share = formatPercent(percent);
  const part = make("div", { css }, span("", share));
  const destination = label.link;
  if (destination) {
    part.className = "link";
    part.onclick = () => navigate(changesFor(destination));
  }
  return withTooltip(part, `${label.text}\n${size}, ${share}`);
}
