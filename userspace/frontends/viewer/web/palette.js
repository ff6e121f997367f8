/** The style sheet's colours, for canvases. */

import { make } from "./dom.js";

/** @type {Map<string, {css: string, pixel: number, isDark: boolean}>} */
const known = new Map();

/** @param {string} name a letter of the server's, or a name such as `ink` */
export function colour(name) {
  let found = known.get(name);
  if (!found) {
    const probe = document.body.appendChild(
      make("i", { css: { color: `var(--${name})` } }),
    );
    const css = getComputedStyle(probe).color;
    probe.remove();
    const [red, green, blue] = (css.match(/\d+/g) ?? []).map(Number);
    found = {
      css,
      pixel: red | (green << 8) | (blue << 16),
      isDark: 0.3 * red + 0.6 * green + 0.1 * blue < 140,
    };
    known.set(name, found);
  }
  return found;
}

/** @param {string | null} theme `light`, `dark`, or null for the system's */
export function setTheme(theme) {
  document.documentElement.dataset.theme = theme ?? "";
  known.clear();
}

/** @param {string} name @param {string} text */
export const swatch = (name, text) =>
  make(
    "span",
    {},
    make("i", { className: "swatch", css: { background: `var(--${name})` } }),
    text,
  );
