/** Numbers as people read them. */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FINE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const SHORT = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** @param {number | null | undefined} value */
export const number = (value) =>
  value === null || value === undefined
    ? "–"
    : (Math.abs(value) >= 100 ? WHOLE : FINE).format(value);

/** @param {number | null | undefined} value */
export const short = (value) =>
  value && Math.abs(value) >= 1e5
    ? SHORT.format(value).replace("B", "G")
    : number(value);

/** @param {number} address */
export const hex = (address) => `0x${address.toString(16)}`;

/** @param {number} ns @param {number} [step] the least difference that must show */
export function duration(ns, step = ns / 100) {
  const power = Math.max(
    0,
    Math.min(3, Math.floor(Math.log10(Math.max(ns, step, 1)) / 3)),
  );
  const decimals = Math.max(
    0,
    Math.min(3 * power, Math.ceil(3 * power - Math.log10(Math.max(step, 1)))),
  );
  return `${(ns / 1000 ** power).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {string} path */
export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
