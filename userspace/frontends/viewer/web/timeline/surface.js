/**
 * A canvas that is ready for a timeline to be painted on. It has the labels on the left, and the
 * range of time in the rest. All sizes are in CSS pixels.
 */

import { clamp } from "../format.js";

/** @import { Range } from "./axis.js" */

/**
 * @typedef {object} Surface
 * @property {CanvasRenderingContext2D} context
 * @property {Range} range
 * @property {number} width The width that the range takes up, which leaves out the labels.
 * @property {number} height
 */

/** The width of the labels, which is also where the range starts. */
export const LABELS_WIDTH = 184;

/** The distance of a label from the left edge. */
export const LABEL_INDENT = 26;

const FONT = "11px system-ui, sans-serif";

/** The rough width of a character of that font. Measuring each text would be too slow. */
export const CHARACTER_WIDTH = 6.2;

/** A time far off screen is drawn this far outside it, which is enough to hide an outline. */
const OVERHANG = 2;

/** A canvas draws lines wrongly if their ends are much further away than this. */
const FAR_AWAY = 1e6;

/** A line that is one pixel wide is sharp only if it runs through the middles of pixels. */
export const HALF_PIXEL = 0.5;

/** A text is left out if there is room for fewer characters than this. */
const MIN_CHARACTERS = 4;

/**
 * Sizes a canvas for the resolution of the screen, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {Range} range
 * @param {number} width The width that the range takes up.
 * @param {number} height
 * @returns {Surface}
 */
export function prepareSurface(canvas, range, width, height) {
  const fullWidth = LABELS_WIDTH + width;
  const deviceWidth = Math.round(fullWidth * devicePixelRatio);
  const deviceHeight = Math.round(height * devicePixelRatio);
  // Setting the size allocates the canvas again, even if the size is the same.
  if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
    canvas.width = deviceWidth;
    canvas.height = deviceHeight;
  }
  canvas.style.width = `${fullWidth}px`;
  canvas.style.height = `${height}px`;

  const context = /** @type {CanvasRenderingContext2D} */ (
    canvas.getContext("2d")
  );
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, fullWidth, height);
  context.font = FONT;
  context.textBaseline = "middle";
  context.textAlign = "left";
  context.imageSmoothingEnabled = false;
  return { context, range, width, height };
}

/**
 * Returns the x coordinate of a time, which may be outside the range's part of the canvas.
 * @param {Surface} surface
 * @param {number} time
 */
export function freeXOf({ range, width }, time) {
  const share = (time - range.from) / (range.to - range.from);
  return LABELS_WIDTH + clamp(share * width, -FAR_AWAY, FAR_AWAY);
}

/**
 * Returns the x coordinate of a time. It is never among the labels.
 * @param {Surface} surface
 * @param {number} time
 */
export function xOf(surface, time) {
  const right = LABELS_WIDTH + surface.width + OVERHANG;
  return clamp(freeXOf(surface, time), LABELS_WIDTH, right);
}

/**
 * Shortens a text to fit a width.
 * @param {string} text
 * @param {number} room
 */
export function fitText(text, room) {
  if (text.length * CHARACTER_WIDTH <= room) {
    return text;
  }
  const characters = Math.floor(room / CHARACTER_WIDTH);
  return characters < MIN_CHARACTERS ? "" : `${text.slice(0, characters - 1)}…`;
}
