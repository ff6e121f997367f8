/** Paints the rows of a timeline that are plots. All sizes are in pixels. */

import { formatCompact } from "../format.js";
import { LETTER_COLOURS, canvasColour } from "../palette.js";
import { LABEL_INDENT, fitText } from "./surface.js";

/** @import { PlacedRow } from "./layout.js" */
/** @import { Surface } from "./surface.js" */

/**
 * The part of the canvas that a row's pixels are stretched over.
 * @typedef {{left: number, width: number}} Extent
 */

/** The gaps above and below a plot. */
const TOP_MARGIN = 3;
const BOTTOM_MARGIN = 1;

/** A value of 0 is a line of this height, so that it is seen to have been measured. */
const ZERO_HEIGHT = 1;

/** The label is this far above the middle of its row, and the scale this far below. */
const TEXT_OFFSET = 6;

/** The distance between the stripes of a time that has no value. */
const STRIPE_DISTANCE = 6;

/**
 * The stripes of each colour that has been needed.
 * @type {Map<string, CanvasPattern | null>}
 */
const stripePatterns = new Map();

/**
 * Paints a plot as bars that rise from 0. A time without a value is striped.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 * @param {Extent} extent
 */
export function paintPlot({ context }, { row, top, height }, { left, width }) {
  const { values } = row;
  if (!values?.length) {
    return;
  }
  const [min, max] = row.scale;
  const plotTop = top + TOP_MARGIN;
  const plotHeight = height - TOP_MARGIN - BOTTOM_MARGIN;
  /** @type {(index: number) => number} */
  const x = (index) => Math.round(left + (index * width) / values.length);
  /** @type {(value: number) => number} */
  const y = (value) => {
    const share = (Math.min(value, max) - min) / (max - min || 1);
    return Math.round(plotTop + plotHeight * (1 - share));
  };

  context.fillStyle = canvasColour("panel").css;
  context.fillRect(left, plotTop, width, plotHeight);

  // Neighbours of the same height are painted as one bar.
  const colour = canvasColour(LETTER_COLOURS[row.colours]).css;
  const tops = values.map((value) => (value === null ? null : y(value)));
  const zero = y(0);
  context.fillStyle = colour;
  let first = 0;
  for (let next = 1; next <= tops.length; next++) {
    const barTop = tops[first];
    if (next < tops.length && tops[next] === barTop) {
      continue;
    }
    const barWidth = x(next) - x(first);
    if (barTop === null) {
      context.fillStyle = stripes(context);
      context.fillRect(x(first), plotTop, barWidth, plotHeight);
      context.fillStyle = colour;
    } else {
      context.fillRect(x(first), zero, barWidth, barTop - zero || -ZERO_HEIGHT);
    }
    first = next;
  }
}

/**
 * Returns the fill of a time that has no value.
 * @param {CanvasRenderingContext2D} context
 */
function stripes(context) {
  const colour = canvasColour("silver").css;
  if (!stripePatterns.has(colour)) {
    const tile = new OffscreenCanvas(STRIPE_DISTANCE, STRIPE_DISTANCE);
    const pen = tile.getContext("2d");
    for (let step = 0; pen && step < STRIPE_DISTANCE; step++) {
      pen.fillStyle = colour;
      pen.fillRect(step, STRIPE_DISTANCE - 1 - step, 1, 1);
    }
    stripePatterns.set(colour, context.createPattern(tile, "repeat"));
  }
  return stripePatterns.get(colour) ?? colour;
}

/**
 * Writes a plot's label, and below it the scale.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 * @param {number} room
 */
export function paintPlotLabel({ context }, { row, top, height }, room) {
  const middle = top + height / 2 + 1;
  context.fillStyle = canvasColour("ink").css;
  context.fillText(
    fitText(row.label, room),
    LABEL_INDENT,
    middle - TEXT_OFFSET,
    room,
  );
  if (row.values?.length) {
    const [min, max] = row.scale.map(formatCompact);
    const scale = `${min} to ${withUnit(max, row.unit)}`;
    context.fillStyle = canvasColour("faint").css;
    context.fillText(scale, LABEL_INDENT, middle + TEXT_OFFSET);
  }
}

/**
 * Appends a unit to a number, if there is one.
 * @param {string} number
 * @param {string | undefined} unit
 */
export function withUnit(number, unit) {
  if (!unit) {
    return number;
  }
  return unit === "%" ? `${number}%` : `${number} ${unit}`;
}
