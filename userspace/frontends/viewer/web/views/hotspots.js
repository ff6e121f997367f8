/** The Hotspots view: a histogram of the cost along the code, and the costliest instructions. */

import { ask, coalesce } from "../api.js";
import {
  costLegend,
  costParts,
  exposedWeight,
  modeChooser,
  weight,
} from "../costs.js";
import { div, fill, heading, make, note, span } from "../dom.js";
import { formatAddress, formatNumber } from "../format.js";
import { changesFor } from "../links.js";
import { cssColour } from "../palette.js";
import { costQuery, navigate, state } from "../state.js";
import { tableSection } from "../table.js";
import { waveTimeline } from "../timeline/waves.js";
import { withTooltip } from "../tooltip.js";

/** @import { HistogramBar, Hotspots, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/** The histogram has a bar for each this many pixels of the window, up to a limit. */
const PIXELS_PER_BAR = 14;
const MAX_BARS = 120;

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function hotspotsView(status) {
  const timeline = waveTimeline(status);
  const mode = modeChooser(status);
  const bar = div("bar", mode.element, span("grow"), costLegend(status));
  const page = div("page");
  const update = coalesce(async () => {
    const hotspots = await ask("hotspots", {
      ...costQuery(),
      bins: Math.min(MAX_BARS, Math.floor(innerWidth / PIXELS_PER_BAR)),
    });
    mode.update();
    fill(
      page,
      heading("Cost along the code"),
      histogram(hotspots.bins),
      addressScale(hotspots.bins),
      ranking(hotspots),
      note("The view Code has the figures of every other instruction."),
    );
  });
  const element = div("column", timeline?.element, bar, page);
  return { element, timeline, update };
}

/**
 * Makes the histogram.
 * @param {HistogramBar[]} bars
 */
function histogram(bars) {
  const largest = Math.max(1, ...bars.map(({ bin }) => weight(bin)));
  return div("histogram", ...bars.map((bar) => histogramBar(bar, largest)));
}

/**
 * Makes one bar, which leads to its costliest instruction. Its hidden share is pale.
 * @param {HistogramBar} bar
 * @param {number} largest The weight that would fill the histogram's height.
 */
function histogramBar({ line, bin }, largest) {
  const first = formatAddress(bin.first_vaddr);
  const last = formatAddress(bin.last_vaddr);
  const edge = (100 * exposedWeight(bin)) / largest;
  const bar = make("button", {
    css: { maskImage: `linear-gradient(0deg, #000 ${edge}%, #0007 ${edge}%)` },
    className: line === state.line ? "chosen" : "",
    ariaLabel: first,
    onclick: () =>
      navigate(changesFor({ kind: "instruction", run: null, line })),
  });
  for (const { colour, size } of costParts(bin)) {
    const height = `${(100 * size) / largest}%`;
    bar.append(make("i", { css: { height, background: cssColour(colour) } }));
  }
  const addresses = first === last ? first : `${first} to ${last}`;
  const cost = `${formatNumber(weight(bin))}, ${formatNumber(bin.share_percent)}%`;
  return withTooltip(bar, `${addresses}: ${cost}\n${bin.text}`);
}

/**
 * Makes the line under the histogram, with its first and last address.
 * @param {HistogramBar[]} bars
 */
function addressScale(bars) {
  const scale = div("ends faint mono");
  if (bars.length === 0) {
    fill(scale, span("", "No instruction ran in this range."));
  } else {
    const first = formatAddress(bars[0].bin.first_vaddr);
    const last = formatAddress(bars[bars.length - 1].bin.last_vaddr);
    fill(scale, span("", first), span("", last));
  }
  return scale;
}

/**
 * Makes the table of the costliest instructions.
 * @param {Hotspots} hotspots
 */
function ranking({ table, lines }) {
  return tableSection(table, {
    chosen: lines.findIndex((line) => line === state.line),
  });
}
