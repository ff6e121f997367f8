/**
 * A kernel under the roof of each level of memory, on logarithmic axes.
 *
 * Each level has a slope and a dot in one colour. The dots are all at the kernel's rate, and each
 * is at the kernel's intensity for its level. All sizes are in pixels.
 */

import { div, shape } from "../dom.js";
import { formatNumber } from "../format.js";
import { cssColour, swatch } from "../palette.js";

/** @import { Roof, Roofline } from "../routes.js" */

/**
 * An axis from one power of ten to another.
 * @typedef {object} LogAxis
 * @property {number} least
 * @property {number} most
 * @property {number[]} ticks
 * @property {(value: number) => number} place Returns the coordinate of a value.
 */

const WIDTH = 440;
const HEIGHT = 260;

/** The four edges of the plot. */
const LEFT = 56;
const RIGHT = WIDTH - 20;
const TOP = 22;
const BOTTOM = HEIGHT - 36;

const TEXT_GAP = 5;
const LINE_HEIGHT = 15;
const DOT_RADIUS = 5;

/** An axis reaches at least this many decades past its values, and has at most so many ticks. */
const MARGIN_DECADES = 0.3;
const MAX_TICKS = 7;

const GFLOP_PER_TFLOP = 1000;
const LEVEL_COLOURS = ["pink", "orange", "green", "blue", "violet", "olive"];

/**
 * Makes the plot, with its legend.
 * @param {Roofline} roofline
 */
export function rooflinePlot({ tflop_per_s: rate, roofs }) {
  const [alus, ...levels] = roofs;
  const ceiling = alus.roof_tflop_per_s;
  const intensities = levels.flatMap((level) => [
    level.flop_per_byte,
    ridge(level, ceiling),
  ]);
  const x = logAxis(intensities, LEFT, RIGHT);
  const y = logAxis([rate, ceiling], BOTTOM, TOP);

  const shapes = grid(x, y);
  const legend = [];
  if (ceiling !== null) {
    shapes.push(line(LEFT, y.place(ceiling), RIGHT, y.place(ceiling), "ink"));
    legend.push(
      swatch("ink", `${alus.level}, ${formatNumber(ceiling)} TFLOP/s`),
    );
  }
  for (const [index, level] of levels.entries()) {
    const colour = LEVEL_COLOURS[index % LEVEL_COLOURS.length];
    const dot = { cx: x.place(level.flop_per_byte ?? 1), cy: y.place(rate) };
    shapes.push(
      ...slope(level, ceiling ?? y.most, x, y, colour),
      shape("circle", { ...dot, r: DOT_RADIUS }, { fill: cssColour(colour) }),
    );
    legend.push(swatch(colour, level.level));
  }
  const size = { width: WIDTH, viewBox: `0 0 ${WIDTH} ${HEIGHT}` };
  const picture = shape("svg", { ...size, role: "img" }, {}, ...shapes);
  picture.ariaLabel = "The roofline; the next table has its figures";
  return div("roofline", picture, div("legend", ...legend));
}

/**
 * Returns the intensity at which a level's roof reaches a rate, if both are known.
 * @param {Roof} level
 * @param {number | null} rate
 */
function ridge({ peak_gb_per_s: peak }, rate) {
  return peak && rate ? (GFLOP_PER_TFLOP * rate) / peak : null;
}

/**
 * Returns the line of a level's roof, as far as it is inside the plot and under the ceiling.
 * @param {Roof} level
 * @param {number} ceiling
 * @param {LogAxis} x
 * @param {LogAxis} y
 * @param {string} colour
 */
function slope(level, ceiling, x, y, colour) {
  const peak = level.peak_gb_per_s;
  const first = Math.max(x.least, ridge(level, y.least) ?? Infinity);
  const last = Math.min(x.most, ridge(level, ceiling) ?? 0);
  if (!peak || first >= last) {
    return [];
  }
  /** @type {(intensity: number) => number} */
  const roofAt = (intensity) => y.place((intensity * peak) / GFLOP_PER_TFLOP);
  return [
    line(x.place(first), roofAt(first), x.place(last), roofAt(last), colour),
  ];
}

/**
 * Makes an axis that covers some values.
 * @param {(number | null)[]} values
 * @param {number} start The coordinate of the least value.
 * @param {number} end The coordinate of the greatest.
 * @returns {LogAxis}
 */
function logAxis(values, start, end) {
  const powers = values.flatMap((value) => (value ? Math.log10(value) : []));
  const first = Math.floor(Math.min(...powers) - MARGIN_DECADES);
  const last = Math.ceil(Math.max(...powers) + MARGIN_DECADES);
  const stride = Math.ceil((last - first + 1) / MAX_TICKS);
  const ticks = [];
  for (let power = first; power <= last; power += stride) {
    ticks.push(10 ** power);
  }
  return {
    least: 10 ** first,
    most: 10 ** last,
    ticks,
    place: (value) =>
      start + ((Math.log10(value) - first) / (last - first)) * (end - start),
  };
}

/**
 * Returns the lines and the numbers of both axes, and their units.
 * @param {LogAxis} x
 * @param {LogAxis} y
 * @returns {SVGElement[]}
 */
function grid(x, y) {
  const numbersY = BOTTOM + LINE_HEIGHT;
  /** @type {SVGElement[]} */
  const shapes = [
    text(RIGHT, numbersY + LINE_HEIGHT, "end", "FLOP for each byte"),
    text(LEFT, TOP - 2 * TEXT_GAP, "start", "TFLOP/s"),
  ];
  for (const tick of x.ticks) {
    const at = x.place(tick);
    shapes.push(line(at, TOP, at, BOTTOM, "rule"));
    shapes.push(text(at, numbersY, "middle", formatNumber(tick)));
  }
  for (const tick of y.ticks) {
    const at = y.place(tick);
    shapes.push(line(LEFT, at, RIGHT, at, "rule"));
    shapes.push(
      text(LEFT - TEXT_GAP, at + TEXT_GAP, "end", formatNumber(tick)),
    );
  }
  return shapes;
}

/**
 * @param {number} x1
 * @param {number} y1
 * @param {number} x2
 * @param {number} y2
 * @param {string} colour
 */
function line(x1, y1, x2, y2, colour) {
  const strokeWidth = colour === "rule" ? "1" : "2";
  const css = { stroke: cssColour(colour), strokeWidth };
  return shape("line", { x1, y1, x2, y2 }, css);
}

/**
 * @param {number} x
 * @param {number} y
 * @param {"start" | "middle" | "end"} textAnchor
 * @param {string} content
 */
function text(x, y, textAnchor, content) {
  const css = { fill: cssColour("faint"), textAnchor };
  return shape("text", { x, y }, css, content);
}
