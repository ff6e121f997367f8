/** Drawing the rows of a timeline. */

import { short } from "./format.js";
import { colour } from "./palette.js";
import { state } from "./state.js";

/** @typedef {{from: number, issued: number, to: number, colour: string, text: string, line: number | null}} Span */
/**
 * @typedef {object} Row
 * @property {string} label
 * @property {string} group
 * @property {string} colours
 * @property {string | null} levels
 * @property {Span[]} spans
 * @property {(number | null)[] | null} values
 * @property {[number, number]} scale
 * @property {(number | null)[]} place
 * @property {[number, number] | null} chosen
 */
/** @typedef {{row: Row, top: number, height: number, heads: boolean}} Placed */
/** @typedef {{context: CanvasRenderingContext2D, width: number, from: number, to: number}} Surface */

/** The width of the labels. */
export const LEFT = 184;
const HEADING = 20;
const FONT = "11px system-ui, sans-serif";
const CHARACTER = 6.2;

/** Gives the rows their heights, which grow to fill the room. @param {Row[]} rows @param {number} room */
export function layOut(rows, room) {
  const heads = rows.map((row, index) => row.group !== rows[index - 1]?.group);
  const least = rows.map((row) => (row.values ? 26 : 14));
  const spare =
    (room - HEADING * heads.filter(Boolean).length - 4) /
    least.reduce((sum, height) => sum + height, 0);
  let top = 0;
  const placed = rows.map((row, index) => {
    const height = Math.floor(
      least[index] * Math.max(room ? 1 : 1.6, Math.min(spare, 3)),
    );
    top += height + (heads[index] ? HEADING : 0);
    return { row, top: top - height, height, heads: heads[index] };
  });
  return { placed, height: top + 4 };
}

/** Sizes a canvas for the screen, and clears it. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function prepare(canvas, width, height) {
  const [wide, high] = [width, height].map((size) =>
    Math.round(size * devicePixelRatio),
  );
  if (canvas.width !== wide || canvas.height !== high)
    Object.assign(canvas, { width: wide, height: high });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = /** @type {CanvasRenderingContext2D} */ (
    canvas.getContext("2d")
  );
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return Object.assign(context, {
    font: FONT,
    textBaseline: "middle",
    textAlign: "left",
    imageSmoothingEnabled: false,
  });
}

/** @param {Surface} surface @param {number} time */
const place = ({ width, from, to }, time) =>
  LEFT +
  Math.max(-2, Math.min(width + 2, ((time - from) / (to - from)) * width));

/** @param {string} text @param {number} room */
const fit = (text, room) =>
  text.length * CHARACTER <= room
    ? text
    : room < 4 * CHARACTER
      ? ""
      : `${text.slice(0, room / CHARACTER - 1)}…`;

const scratch = document.createElement("canvas");

/** All rows of pixels go into one picture, a line each. @param {Surface} surface @param {Placed[]} placed */
function pixels({ context, width }, placed) {
  if (placed.length === 0) return;
  const longest = Math.max(...placed.map(({ row }) => row.colours.length));
  const image = new ImageData(longest, placed.length);
  const [words, table] = [
    new Uint32Array(image.data.buffer),
    new Uint32Array(128),
  ];
  for (const letter of "abcdefghijABCDEFGH")
    table[letter.charCodeAt(0)] = colour(letter).pixel;
  placed.forEach(({ row: { colours, levels } }, line) => {
    for (let x = 0; x < colours.length; x++) {
      const code = colours.charCodeAt(x);
      if (code !== 32)
        words[line * longest + x] =
          table[code] |
          ((levels ? 39 + 24 * (levels.charCodeAt(x) - 48) : 255) << 24);
    }
  });
  if (scratch.width < longest || scratch.height < placed.length)
    Object.assign(scratch, { width: longest, height: placed.length });
  scratch.getContext("2d")?.putImageData(image, 0, 0);
  placed.forEach(({ row, top, height }, line) =>
    context.drawImage(
      scratch,
      0,
      line,
      row.colours.length,
      1,
      LEFT,
      top + 1,
      width,
      height - 2,
    ),
  );
}

/** @param {Surface} surface @param {Placed} placed */
function spans(surface, { row, top, height }) {
  const { context } = surface;
  for (const one of row.spans) {
    const [start, issued, end] = [one.from, one.issued, one.to].map((time) =>
      Math.max(LEFT, place(surface, time)),
    );
    if (one.to < surface.from) continue;
    const own = colour(one.colour);
    context.fillStyle = own.css;
    context.fillRect(issued, top + 1, Math.max(end - issued, 1), height - 2);
    context.fillStyle = colour("i").css;
    context.fillRect(start, top + 1, issued - start, height - 2);
    if (end - start > 3) context.clearRect(end - 1, top + 1, 1, height - 2);
    context.fillStyle =
      own.isDark || issued - start > end - issued ? "#fff" : "#000";
    if (end - start > 30)
      context.fillText(
        fit(one.text, end - start - 6),
        start + 4,
        top + height / 2 + 0.5,
      );
    if (one.line !== null && one.line === state.line) {
      context.strokeStyle = colour("ink").css;
      context.strokeRect(
        start + 0.5,
        top + 1.5,
        Math.max(end - start - 1, 1),
        height - 3,
      );
    }
  }
}

/** @param {Surface} surface @param {Placed} placed */
function curve({ context, width }, { row, top, height }) {
  const [values, [least, most]] = [row.values ?? [], row.scale];
  const [step, y] = [
    width / values.length,
    (/** @type {number} */ value) =>
      top + 3 + (height - 4) * (1 - (value - least) / (most - least || 1)),
  ];
  context.fillStyle = colour("panel").css;
  context.fillRect(LEFT, top + 3, width, height - 4);
  context.fillStyle = colour(row.colours).css;
  for (let [first, next] = [0, 1]; first < values.length; next++) {
    const value = values[first];
    if (next < values.length && values[next] === value) continue;
    const [left, right] = [first, next].map(
      (index) => LEFT + Math.round(index * step),
    );
    if (value) context.fillRect(left, y(value), right - left, y(0) - y(value));
    first = next;
  }
  context.fillStyle = colour("faint").css;
  context.textAlign = "right";
  context.fillText(short(most), LEFT - 5, top + 8);
  context.textAlign = "left";
}

/** Draws the rows that are between two heights. @param {Surface} surface @param {Placed[]} all @param {number} above @param {number} below */
export function paintRows(surface, all, above, below) {
  const { context } = surface;
  const placed = all.filter(
    ({ top, height }) => top + height > above && top - HEADING < below,
  );
  context.translate(0, -above);
  pixels(
    surface,
    placed.filter(({ row }) => !row.values && row.colours),
  );
  for (const one of placed) {
    const { row, top, height, heads } = one;
    (row.values ? curve : spans)(surface, one);
    context.fillStyle = colour(row.chosen ? "accent" : "faint").css;
    const room = LEFT - (row.values && height < 28 ? 50 : 20);
    context.fillText(
      fit(row.label, room),
      14,
      top + (row.values ? height - 9 : height / 2 + 0.5),
      room,
    );
    if (row.chosen && row.chosen[1] > surface.from) {
      const [start, end] = row.chosen.map((time) =>
        Math.max(LEFT, place(surface, time)),
      );
      context.strokeStyle = colour("accent").css;
      context.strokeRect(start + 0.5, top + 0.5, end - start - 1, height - 1);
    }
    if (heads) {
      Object.assign(context, {
        fillStyle: colour("ink").css,
        font: `600 ${FONT}`,
      }).fillText(row.group, 14, top - 8);
      context.font = FONT;
    }
  }
  context.translate(0, above);
}

/** @param {Surface} surface @param {(time: number, step: number) => string} format @param {string} unit */
export function paintRuler(surface, format, unit) {
  const { context, width, from, to } = surface;
  const rough = ((to - from) * 120) / width;
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  const step =
    power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  context.fillStyle = colour("faint").css;
  context.fillText(unit, 14, 11);
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    const [x, text] = [Math.round(place(surface, time)), format(time, step)];
    context.fillRect(x, 4, 1, 16);
    if (x + 6 + text.length * CHARACTER < LEFT + width)
      context.fillText(text, x + 4, 11);
  }
}

/** @param {Surface} surface @param {[number, number]} times @param {number} height @param {string} [text] */
export function paintMeasure(surface, times, height, text) {
  const { context } = surface;
  const [start, end] = times
    .map((time) => Math.max(LEFT, place(surface, time)))
    .sort((a, b) => a - b);
  Object.assign(context, {
    fillStyle: colour("accent").css,
    globalAlpha: text ? 1 : 0.22,
  }).fillRect(start, 0, end - start, height);
  context.globalAlpha = 1;
  if (text) {
    const room = context.measureText(text).width + 12;
    const left = Math.min(
      Math.max(LEFT, (start + end - room) / 2),
      LEFT + surface.width - room,
    );
    context.fillRect(left, 0, room, height);
    Object.assign(context, { fillStyle: colour("page").css }).fillText(
      text,
      left + 6,
      11,
    );
  }
}
