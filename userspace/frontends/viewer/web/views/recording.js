/** The Timeline view: a recording's kernels, scopes and counters, beside a heat map of the GPU. */

import { ask, coalesce } from "../api.js";
import {
  div,
  dropDown,
  fill,
  heading,
  make,
  plainChoices,
  span,
  withTooltip,
} from "../dom.js";
import { formatCompact, formatNumber } from "../format.js";
import { cssTint } from "../palette.js";
import { hiddenPlots, navigate, state } from "../state.js";
import { Timeline } from "../timeline/timeline.js";
import { plotCheckBoxes } from "./view.js";

/** @import { HeatCell, HeatMap, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/** The least top of the heat map's scale, so that a counter that never moved is not 0 / 0. */
const MIN_SCALE = 1e-9;

/** A cell whose share of the scale is above this is so dark that its text must be white. */
const WHITE_TEXT_ABOVE = 0.6;

/** The cells of a row have room for their values only if there are at most this many. */
const MAX_CELLS_WITH_TEXT = 4;

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function recordingView(status) {
  const timeline = new Timeline(status, {
    load: (viewport) =>
      ask("rows/recording", { ...viewport, hide: hiddenPlots() }),
    clock: "nanoseconds",
    sizing: "fill",
  });
  const counterBar = div("bar");
  const heatMap = div("");
  const plots = div("checks");
  const side = div(
    "side",
    heading("Engines, over the visible time"),
    counterBar,
    heatMap,
    heading("Plots"),
    plots,
  );

  // The inputs are made again only when they change, so that a pan does not take their focus away.
  let inputsKey = "";
  const update = coalesce(async () => {
    const { from, to } = timeline.axis.range();
    const answer = await ask("heat", { from, to, counter: state.heat });
    side.hidden = answer.plots.length === 0;
    fill(heatMap, ...heatRows(answer));
    const key = `${answer.chosen} ${state.hide}`;
    if (key !== inputsKey) {
      inputsKey = key;
      fill(counterBar, counterChooser(answer));
      fill(plots, ...plotCheckBoxes(answer.plots));
    }
  });
  return { element: div("split", timeline.element, side), timeline, update };
}

/**
 * Makes the list of the counters that the heat map can show, if there are any.
 * @param {HeatMap} answer
 */
function counterChooser({ choices, chosen }) {
  if (!chosen) {
    return null;
  }
  return dropDown("Counter", plainChoices(choices), chosen, (heat) =>
    navigate({ heat }),
  );
}

/**
 * Makes a row of the heat map for each shader engine.
 * @param {HeatMap} answer
 */
function heatRows({ chosen, rows }) {
  if (!chosen) {
    return [div("faint", "No counter was recorded for each engine.")];
  }
  const allCells = rows.flatMap(({ cells }) => cells);
  const scale = Math.max(MIN_SCALE, ...allCells.map(({ value }) => value ?? 0));
  return rows.map(({ label, cells }) => {
    const hasRoom = cells.length <= MAX_CELLS_WITH_TEXT;
    const boxes = cells.map((cell) => heatCell(cell, scale, hasRoom));
    return div("heat", span("clip", label), ...boxes);
  });
}

/**
 * Makes the cell of one unit. A missing value is always marked, so that it does not look like 0.
 * @param {HeatCell} cell
 * @param {number} scale The rate that gets the full colour.
 * @param {boolean} hasRoom Whether the cell is wide enough for its value.
 */
function heatCell({ place, value }, scale, hasRoom) {
  const share = (value ?? 0) / scale;
  const css = {
    background: cssTint("blue", 100 * share, "panel"),
    color: share > WHITE_TEXT_ABOVE ? "#fff" : "",
  };
  const text = hasRoom || value === null ? formatCompact(value) : "";
  const tooltip = `${place}: ${formatNumber(value)} per second`;
  return withTooltip(make("div", { css }, text), tooltip);
}
