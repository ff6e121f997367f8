/**
 * Paints the rows of a timeline. All sizes are in pixels.
 *
 * A row is either a plot or a track. A track comes from the server as a string with a colour's
 * letter for each pixel, or as separate spans once it is zoomed in far enough, or as both.
 */

import { LETTER_COLOURS, STALL_COLOUR, canvasColour } from "../palette.js";
import { state } from "../state.js";
import { paintFlows } from "./flows.js";
import { paintPlot, paintPlotLabel } from "./plot.js";
import {
  HALF_PIXEL,
  LABELS_WIDTH,
  LABEL_INDENT,
  fitText,
  freeXOf,
  xOf,
} from "./surface.js";

/** @import { Flow, Row, Span } from "../routes.js" */
/** @import { Range } from "./axis.js" */
/** @import { PlacedRow } from "./layout.js" */
/** @import { Extent } from "./plot.js" */
/** @import { Surface } from "./surface.js" */

/**
 * What the server has drawn.
 * @typedef {object} Picture
 * @property {PlacedRow[]} rows
 * @property {Flow[]} flows
 * @property {Range} range The range that the pixels are of. During a pan, the surface has another.
 */

/** The gap above and below a track. */
const TRACK_MARGIN = 1;

/** The character codes of a blank pixel, and of the lowest level of a pixel. */
const BLANK_CODE = " ".charCodeAt(0);
const LEVEL_ZERO_CODE = "0".charCodeAt(0);
const ASCII_CODES = 128;

/** A pixel's level, from 0 to 9, is shown as its alpha. Level 9 is opaque: 39 + 9 * 24 = 255. */
const LEVEL_ZERO_ALPHA = 39;
const ALPHA_PER_LEVEL = 24;
const OPAQUE = 255;
const ALPHA_SHIFT = 24;

/** A span that is wider than this ends in a gap, which parts it from the next. */
const MIN_WIDTH_FOR_GAP = 3;
/** A span that is wider than this has its text on it. */
const MIN_WIDTH_FOR_TEXT = 30;
const SPAN_TEXT_INDENT = 4;
const SPAN_TEXT_PADDING = 6;

const LABEL_WIDTH = LABELS_WIDTH - LABEL_INDENT - 4;

/** During a search, all that does not match is covered with the page's colour at this opacity. */
const VEIL_OPACITY = 0.55;
const MARK_HEIGHT = 3;

/** The selected item is outlined at least this wide, so that a short one can be found. */
const MIN_OUTLINE_WIDTH = 5;

/** An off-screen canvas for the tracks' pixels, since `putImageData` cannot stretch them. */
const staging = document.createElement("canvas");

/**
 * Paints the rows that are on screen.
 * @param {Surface} surface
 * @param {Picture} picture
 * @param {number} scrollTop How far the rows are scrolled.
 * @param {PlacedRow} [cursor] The row that the keyboard is on.
 */
export function paintRows(surface, picture, scrollTop, cursor) {
  const { context, width } = surface;
  const scrollBottom = scrollTop + surface.height;
  const visible = picture.rows.filter(
    ({ top, height }) => top + height > scrollTop && top < scrollBottom,
  );
  const left = freeXOf(surface, picture.range.from);
  const extent = { left, width: freeXOf(surface, picture.range.to) - left };

  context.save();
  context.translate(0, -scrollTop);
  for (const placed of visible) {
    paintLabel(surface, placed, placed === cursor);
  }
  context.beginPath();
  context.rect(LABELS_WIDTH, scrollTop, width, surface.height);
  context.clip();
  const withPixels = visible.filter(({ row }) => !row.values && row.colours);
  paintPixels(surface, withPixels, extent);
  for (const placed of visible) {
    paintPlot(surface, placed, extent);
    for (const span of placed.row.spans) {
      paintSpan(surface, placed, span);
    }
    paintMarks(surface, placed, extent);
    outlineChosen(surface, placed);
  }
  paintFlows(surface, picture.rows, picture.flows);
  context.restore();
}

/**
 * Paints the tracks that come as pixels. They go into one image with a line for each, and each line
 * is then stretched over its row. That is far quicker than a rectangle for each pixel.
 * @param {Surface} surface
 * @param {PlacedRow[]} tracks
 * @param {Extent} extent
 */
function paintPixels({ context }, tracks, { left, width }) {
  if (tracks.length === 0) {
    return;
  }
  const image = imageOfTracks(tracks.map(({ row }) => row));
  if (staging.width < image.width || staging.height < image.height) {
    staging.width = image.width;
    staging.height = image.height;
  }
  staging.getContext("2d")?.putImageData(image, 0, 0);
  for (const [line, { row, top, height }] of tracks.entries()) {
    context.drawImage(
      staging,
      0,
      line,
      row.colours.length,
      1,
      left,
      top + TRACK_MARGIN,
      width,
      height - 2 * TRACK_MARGIN,
    );
  }
}

/**
 * Makes an image that has one line of pixels for each track.
 * @param {Row[]} tracks
 */
function imageOfTracks(tracks) {
  const rgbByCode = new Uint32Array(ASCII_CODES);
  for (const [letter, name] of Object.entries(LETTER_COLOURS)) {
    rgbByCode[letter.charCodeAt(0)] = canvasColour(name).rgb;
  }
  const width = Math.max(...tracks.map(({ colours }) => colours.length));
  const image = new ImageData(width, tracks.length);
  const pixels = new Uint32Array(image.data.buffer);
  for (const [line, { colours, levels }] of tracks.entries()) {
    for (let x = 0; x < colours.length; x++) {
      const code = colours.charCodeAt(x);
      if (code !== BLANK_CODE) {
        const alpha = levels ? alphaOfLevel(levels.charCodeAt(x)) : OPAQUE;
        pixels[line * width + x] = rgbByCode[code] | (alpha << ALPHA_SHIFT);
      }
    }
  }
  return image;
}

/**
 * Returns the alpha of a pixel.
 * @param {number} digitCode The character code of the digit that is the pixel's level.
 */
function alphaOfLevel(digitCode) {
  return LEVEL_ZERO_ALPHA + ALPHA_PER_LEVEL * (digitCode - LEVEL_ZERO_CODE);
}

/**
 * Paints one span: its stall and then its work, its text, and an outline if it is an execution of
 * the chosen instruction.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 * @param {Span} span
 */
function paintSpan(surface, { top, height }, span) {
  if (span.to < surface.range.from || span.from > surface.range.to) {
    return;
  }
  const { context } = surface;
  const left = xOf(surface, span.from);
  const issue = xOf(surface, span.issued);
  const right = xOf(surface, span.to);
  const width = right - left;
  const boxTop = top + TRACK_MARGIN;
  const boxHeight = height - 2 * TRACK_MARGIN;
  const colour = canvasColour(LETTER_COLOURS[span.colour]);

  context.fillStyle = colour.css;
  context.fillRect(issue, boxTop, Math.max(right - issue, 1), boxHeight);
  if (issue > left) {
    context.fillStyle = canvasColour(STALL_COLOUR).css;
    context.fillRect(left, boxTop, issue - left, boxHeight);
  }
  if (width > MIN_WIDTH_FOR_GAP) {
    context.clearRect(right - 1, boxTop, 1, boxHeight);
  }
  if (width > MIN_WIDTH_FOR_TEXT) {
    const isMostlyStall = issue - left > right - issue;
    context.fillStyle = colour.isDark || isMostlyStall ? "#fff" : "#000";
    context.fillText(
      fitText(span.text, width - SPAN_TEXT_PADDING),
      left + SPAN_TEXT_INDENT,
      top + height / 2 + HALF_PIXEL,
    );
  }
  if (span.line !== null && span.line === state.line) {
    context.strokeStyle = canvasColour("ink").css;
    context.strokeRect(
      left + HALF_PIXEL,
      boxTop + HALF_PIXEL,
      Math.max(width - 1, 1),
      boxHeight - 1,
    );
  }
}

/**
 * Veils the pixels of a track that do not match a search, and underlines those that do.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 * @param {Extent} extent
 */
function paintMarks({ context }, { row, top, height }, { left, width }) {
  const { marks } = row;
  if (marks === undefined) {
    return;
  }
  const pixel = width / marks.length;
  for (const run of marks.matchAll(/x+| +/g)) {
    const x = left + run.index * pixel;
    const length = run[0].length * pixel;
    if (run[0].startsWith("x")) {
      context.fillStyle = canvasColour("ink").css;
      context.fillRect(x, top + height - MARK_HEIGHT, length, MARK_HEIGHT);
    } else {
      context.globalAlpha = VEIL_OPACITY;
      context.fillStyle = canvasColour("page").css;
      context.fillRect(x, top, length, height);
      context.globalAlpha = 1;
    }
  }
}

/**
 * Writes a row's label.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 * @param {boolean} hasCursor
 */
function paintLabel(surface, placed, hasCursor) {
  const { context } = surface;
  const { row, top, height } = placed;
  if (hasCursor) {
    context.fillStyle = canvasColour("chosen").css;
    context.fillRect(0, top, LABELS_WIDTH + surface.width, height);
  }
  if (row.values) {
    paintPlotLabel(surface, placed, LABEL_WIDTH);
    return;
  }
  const y = top + height / 2 + HALF_PIXEL;
  context.fillStyle = canvasColour(row.chosen ? "accent" : "faint").css;
  context.fillText(fitText(row.label, LABEL_WIDTH), LABEL_INDENT, y);
}

/**
 * Outlines the chosen wave, CU or item, if it is in this row.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 */
function outlineChosen(surface, { row, top, height }) {
  if (!row.chosen) {
    return;
  }
  const { context, range } = surface;
  const [from, to] = row.chosen;
  if (to < range.from || from > range.to) {
    return;
  }
  const left = xOf(surface, from);
  const right = xOf(surface, to);
  const width = Math.max(right - left, MIN_OUTLINE_WIDTH);
  context.strokeStyle = canvasColour("ink").css;
  context.lineWidth = 2;
  context.strokeRect((left + right - width) / 2, top + 1, width, height - 2);
  context.lineWidth = 1;
}
