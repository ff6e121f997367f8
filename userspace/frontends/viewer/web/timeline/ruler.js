/** Paints the ruler above a timeline, and the range that the user selects. Sizes are in pixels. */

import { canvasColour } from "../palette.js";
import { CHARACTER_WIDTH, LABELS_WIDTH, LABEL_INDENT, xOf } from "./surface.js";

/** @import { Range, TimeAxis } from "./axis.js" */
/** @import { Surface } from "./surface.js" */

export const RULER_HEIGHT = 22;
const TEXT_Y = RULER_HEIGHT / 2;

/** The least distance between two ticks. */
const MIN_TICK_DISTANCE = 120;
const TICK_TOP = 4;
const TICK_HEIGHT = 16;
const TICK_TEXT_GAP = 4;

/** The time between two ticks is a power of ten, times one of these. */
const ROUND_FACTORS = [1, 2, 5];

/** The room on each side of a text. */
const TEXT_PADDING = 6;

/** The opacity of the shade over the selected part of the rows. */
const SELECTION_OPACITY = 0.18;

/**
 * Paints the axis's title, and ticks at round times.
 * @param {Surface} surface
 * @param {TimeAxis} axis
 */
export function paintRuler(surface, axis) {
  const { context, range, width } = surface;
  const step = roundStep(((range.to - range.from) * MIN_TICK_DISTANCE) / width);
  context.fillStyle = canvasColour("faint").css;
  context.fillText(axis.title(), LABEL_INDENT, TEXT_Y);

  const firstTick = Math.ceil(range.from / step) * step;
  for (let time = firstTick; time <= range.to; time += step) {
    const x = Math.round(xOf(surface, time));
    context.fillRect(x, TICK_TOP, 1, TICK_HEIGHT);
    const text = axis.formatTick(time, step);
    const textEnd = x + TEXT_PADDING + text.length * CHARACTER_WIDTH;
    if (textEnd < LABELS_WIDTH + width) {
      context.fillText(text, x + TICK_TEXT_GAP, TEXT_Y);
    }
  }
}

/**
 * Returns the least round number that is at least `minimum`, and at least 1.
 * @param {number} minimum
 */
function roundStep(minimum) {
  const power = 10 ** Math.floor(Math.log10(Math.max(minimum, 1)));
  const steps = ROUND_FACTORS.map((factor) => factor * power);
  return steps.find((step) => step >= minimum) ?? 10 * power;
}

/**
 * Shades the selected range over the rows.
 * @param {Surface} surface
 * @param {Range} selected
 */
export function shadeSelection(surface, selected) {
  const { context, height } = surface;
  const left = xOf(surface, selected.from);
  const right = xOf(surface, selected.to);
  context.fillStyle = canvasColour("accent").css;
  context.globalAlpha = SELECTION_OPACITY;
  context.fillRect(left, 0, right - left, height);
  context.globalAlpha = 1;
}

/**
 * Marks the selected range on the ruler, with a text in its middle.
 * @param {Surface} surface
 * @param {Range} selected
 * @param {string} text
 */
export function labelSelection(surface, selected, text) {
  const { context, width, height, range } = surface;
  if (selected.to < range.from || selected.from > range.to) {
    return;
  }
  const left = xOf(surface, selected.from);
  const right = xOf(surface, selected.to);
  context.fillStyle = canvasColour("accent").css;
  context.fillRect(left, 0, right - left, height);

  // The text has a box of its own, since the range may be narrower than the text.
  const boxWidth = context.measureText(text).width + 2 * TEXT_PADDING;
  const centred = Math.max(LABELS_WIDTH, (left + right - boxWidth) / 2);
  const boxLeft = Math.min(centred, LABELS_WIDTH + width - boxWidth);
  context.fillRect(boxLeft, 0, boxWidth, height);
  context.fillStyle = canvasColour("page").css;
  context.fillText(text, boxLeft + TEXT_PADDING, TEXT_Y);
}
