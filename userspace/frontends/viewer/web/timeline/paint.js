/**
 * Paints the rows of a timeline. All sizes are in pixels.
 *
 * A row is either a plot or a track. A track comes from the server as a string with a colour's
 * letter for each pixel, or as separate spans once it is zoomed in far enough, or as both.
 */

import { formatCompact } from "../format.js";
import { LETTER_COLOURS, STALL_COLOUR, canvasColour } from "../palette.js";
import { state } from "../state.js";
import { HEADING_HEIGHT } from "./layout.js";
import { FONT, LABELS_WIDTH, LABEL_INDENT, fitText, xOf } from "./surface.js";

/** @import { Row, Span } from "../routes.js" */
/** @import { PlacedRow } from "./layout.js" */
/** @import { Surface } from "./surface.js" */

/** A line that is one pixel wide is sharp only if it runs through the middles of pixels. */
const HALF_PIXEL = 0.5;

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

/** The gaps above and below a plot. */
const PLOT_TOP_MARGIN = 3;
const PLOT_BOTTOM_MARGIN = 1;

/** The value at the top of a plot's scale is written this far left of it, and below its top. */
const SCALE_TEXT_GAP = 5;
const SCALE_TEXT_Y = 8;

/** A plot's label is this far above the plot's bottom, and a heading this far above its row. */
const PLOT_LABEL_RAISE = 9;
const HEADING_RAISE = 8;

const LABEL_WIDTH = LABELS_WIDTH - 20;
/** In a plot that is lower than this, the label is beside the scale's text and has less room. */
const TWO_LINE_PLOT_HEIGHT = 28;
const LABEL_WIDTH_BESIDE_SCALE = LABELS_WIDTH - 50;

/** An off-screen canvas for the tracks' pixels, since `putImageData` cannot stretch them. */
const staging = document.createElement("canvas");

/**
 * Paints the rows that are on screen.
 * @param {Surface} surface
 * @param {PlacedRow[]} rows
 * @param {number} scrollTop How far the rows are scrolled.
 */
export function paintRows(surface, rows, scrollTop) {
  const scrollBottom = scrollTop + surface.height;
  const visible = rows.filter(
    ({ top, height }) =>
      top + height > scrollTop && top - HEADING_HEIGHT < scrollBottom,
  );
  const withPixels = visible.filter(({ row }) => !row.values && row.colours);

  surface.context.translate(0, -scrollTop);
  paintPixels(surface, withPixels);
  for (const placed of visible) {
    if (placed.row.values) {
      paintPlot(surface, placed, placed.row.values);
    }
    for (const span of placed.row.spans) {
      paintSpan(surface, placed, span);
    }
    paintLabel(surface, placed);
    outlineChosen(surface, placed);
    if (placed.hasHeading) {
      paintHeading(surface, placed);
    }
  }
  surface.context.translate(0, scrollTop);
}

/**
 * Paints the tracks that come as pixels. They go into one image with a line for each, and each line
 * is then stretched over its row. That is far quicker than a rectangle for each pixel.
 * @param {Surface} surface
 * @param {PlacedRow[]} tracks
 */
function paintPixels({ context, width }, tracks) {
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
      LABELS_WIDTH,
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
  if (span.to < surface.range.from) {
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
  context.fillStyle = canvasColour(STALL_COLOUR).css;
  context.fillRect(left, boxTop, issue - left, boxHeight);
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
 * Paints a plot as bars that rise from 0, and writes the top of its scale beside it.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 * @param {(number | null)[]} values
 */
function paintPlot({ context, width }, { row, top, height }, values) {
  const [min, max] = row.scale;
  const plotTop = top + PLOT_TOP_MARGIN;
  const plotHeight = height - PLOT_TOP_MARGIN - PLOT_BOTTOM_MARGIN;
  const valueWidth = width / values.length;
  /** @type {(index: number) => number} */
  const x = (index) => LABELS_WIDTH + Math.round(index * valueWidth);
  /** @type {(value: number) => number} */
  const y = (value) =>
    plotTop + plotHeight * (1 - (value - min) / (max - min || 1));

  context.fillStyle = canvasColour("panel").css;
  context.fillRect(LABELS_WIDTH, plotTop, width, plotHeight);

  // Equal neighbours are painted as one bar.
  context.fillStyle = canvasColour(LETTER_COLOURS[row.colours]).css;
  let first = 0;
  for (let next = 1; next <= values.length; next++) {
    const value = values[first];
    if (next < values.length && values[next] === value) {
      continue;
    }
    if (value) {
      context.fillRect(x(first), y(value), x(next) - x(first), y(0) - y(value));
    }
    first = next;
  }

  context.fillStyle = canvasColour("faint").css;
  context.textAlign = "right";
  const scaleX = LABELS_WIDTH - SCALE_TEXT_GAP;
  context.fillText(formatCompact(max), scaleX, top + SCALE_TEXT_Y);
  context.textAlign = "left";
}

/**
 * Writes a row's label.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 */
function paintLabel({ context }, { row, top, height }) {
  let y = top + height / 2 + HALF_PIXEL;
  let room = LABEL_WIDTH;
  if (row.values) {
    y = top + height - PLOT_LABEL_RAISE;
    if (height < TWO_LINE_PLOT_HEIGHT) {
      room = LABEL_WIDTH_BESIDE_SCALE;
    }
  }
  context.fillStyle = canvasColour(row.chosen ? "accent" : "faint").css;
  context.fillText(fitText(row.label, room), LABEL_INDENT, y, room);
}

/**
 * Outlines the chosen wave or CU, if it is in this row.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 */
function outlineChosen(surface, { row, top, height }) {
  if (!row.chosen) {
    return;
  }
  const [from, to] = row.chosen;
  if (to <= surface.range.from) {
    return;
  }
  const left = xOf(surface, from);
  const right = xOf(surface, to);
  surface.context.strokeStyle = canvasColour("accent").css;
  surface.context.strokeRect(
    left + HALF_PIXEL,
    top + HALF_PIXEL,
    right - left - 1,
    height - 1,
  );
}

/**
 * Writes the heading of the group that a row starts.
 * @param {Surface} surface
 * @param {PlacedRow} placed
 */
function paintHeading({ context }, { row, top }) {
  context.fillStyle = canvasColour("ink").css;
  context.font = `600 ${FONT}`;
  context.fillText(row.group, LABEL_INDENT, top - HEADING_RAISE);
  context.font = FONT;
}
