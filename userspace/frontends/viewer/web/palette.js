/**
 * The page's colours and its theme.
 *
 * A colour's name, such as `blue` or `ink`, is that of a custom property in the style sheet, which
 * gives it a value for each theme.
 */

import { make } from "./dom.js";
import { preference, setPreference } from "./preferences.js";

/** @import { Child } from "./dom.js" */

/**
 * A colour of the current theme, in the forms that a canvas needs.
 * @typedef {object} ResolvedColour
 * @property {string} css The colour as a fill or stroke style.
 * @property {number} rgb The colour as a little-endian pixel of `ImageData`, without its alpha.
 * @property {boolean} isDark Whether text on this colour should be white.
 */

/** The colour of an instruction's stall, wherever it is drawn. */
export const STALL_COLOUR = "vermilion";

/**
 * The colour for each letter that the server sends. `src/draw/colour.rs` assigns the letters.
 * @type {Record<string, string>}
 */
export const LETTER_COLOURS = {
  // A small letter is what a wave was doing.
  a: "green", // matrix
  b: "blue", // valu
  c: "pink", // lds
  d: "orange", // vmem
  e: "light-sky", // salu
  f: "indigo", // smem
  g: "grey", // other
  h: "sand", // wait
  i: STALL_COLOUR,
  j: "mist", // idle
  // These are the kernels that have the most time, in order, and then all others.
  A: "blue",
  B: "orange",
  C: "green",
  D: "pink",
  E: "sky",
  F: "vermilion",
  G: "olive",
  H: "violet",
  I: "silver",
  // These are the other rows of a recording.
  J: "slate", // steps
  K: "sand", // scopes
  L: "lilac", // operators
  M: "mint", // calls of the runtime
  N: "mist", // Python
  O: "indigo", // copies
  P: "blue", // counters and metrics
  Q: "green", // sensors
};

/**
 * The colour of each part of a GPU's time, and of each class of instructions.
 * @type {Record<string, string>}
 */
const PART_COLOURS = {
  compute: "green",
  communication: "vermilion",
  copy: "indigo",
  idle: "mist",
  vmem_wait: "vermilion",
  lds_wait: "violet",
  smem_wait: "olive",
  barrier: "sand",
  matrix: "green",
  valu: "blue",
  vmem: "orange",
  lds: "pink",
  salu: "light-sky",
  smem: "indigo",
  nop: "mint",
  sleep: "lilac",
  branch: "slate",
  end: "grey",
};

/**
 * Returns the name of the colour of a part of a stacked bar.
 * @param {string} key A kernel's letter, or the name of a class or of a part of the time.
 */
export function partColour(key) {
  return PART_COLOURS[key] ?? LETTER_COLOURS[key] ?? "silver";
}

/** A colour whose brightness is below this, out of 255, counts as dark. */
const DARK_BELOW = 140;

/**
 * The colours that have been resolved since the theme was last applied.
 * @type {Map<string, ResolvedColour>}
 */
const resolvedColours = new Map();

/**
 * Returns a colour for use in a style, where it follows the theme by itself.
 * @param {string} name
 */
export function cssColour(name) {
  return `var(--${name})`;
}

/**
 * Returns a mix of two colours for use in a style.
 * @param {string} name
 * @param {number} percent How much of the mix is the first colour.
 * @param {string} background
 */
export function cssTint(name, percent, background) {
  return `color-mix(in srgb, ${cssColour(name)} ${percent}%, ${cssColour(background)})`;
}

/**
 * Returns a colour for use on a canvas, which cannot read custom properties.
 * @param {string} name
 */
export function canvasColour(name) {
  let colour = resolvedColours.get(name);
  if (!colour) {
    colour = resolve(name);
    resolvedColours.set(name, colour);
  }
  return colour;
}

/**
 * Asks the browser what a colour is in the current theme.
 * @param {string} name
 * @returns {ResolvedColour}
 */
function resolve(name) {
  const probe = make("i", { css: { color: cssColour(name) } });
  document.body.append(probe);
  const css = getComputedStyle(probe).color;
  probe.remove();

  const [red, green, blue] = (css.match(/\d+/g) ?? []).map(Number);
  // The eye is most sensitive to green, and least to blue.
  const brightness = 0.3 * red + 0.6 * green + 0.1 * blue;
  return {
    css,
    rgb: red | (green << 8) | (blue << 16),
    isDark: brightness < DARK_BELOW,
  };
}

/** Applies the theme that the user last chose, or else the system's. */
export function applyTheme() {
  document.documentElement.dataset.theme = preference("theme") ?? "";
  resolvedColours.clear();
}

/** Switches between the light and the dark theme, and remembers the choice. */
export function toggleTheme() {
  const other = canvasColour("page").isDark ? "light" : "dark";
  setPreference("theme", other);
  applyTheme();
}

/**
 * Makes one entry of a legend: a small square of a colour, and its meaning.
 * @param {string} name
 * @param {...Child} meaning
 */
export function swatch(name, ...meaning) {
  const css = { background: cssColour(name) };
  return make("span", {}, make("i", { className: "swatch", css }), ...meaning);
}
