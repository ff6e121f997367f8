/** Formats numbers, durations and paths for people. */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
});
const COMPACT = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** From here on, a number has three digits without any decimals. */
const WHOLE_FROM = 100;

/** From here on, a number is too wide for a narrow column without a suffix. */
const COMPACT_FROM = 100_000;

/** The units of time. Each is three powers of ten above the one before. */
const TIME_UNITS = ["ns", "µs", "ms", "s"];
const DIGITS_PER_UNIT = 3;

/** What the baseline and the capture that is compared with it are called. */
export const CAPTURE_LETTERS = ["A", "B"];

/** What stands in for a missing value. */
export const MISSING = "–";

/**
 * Returns the number between `low` and `high` that is nearest to `value`. If the bounds cross,
 * `low` wins.
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/**
 * Formats a number in full, such as `1,234,567` or `0.125`.
 * @param {number | null | undefined} value
 */
export function formatNumber(value) {
  if (value === null || value === undefined) {
    return MISSING;
  }
  const format = Math.abs(value) >= WHOLE_FROM ? WHOLE : THREE_DIGITS;
  return format.format(value);
}

/**
 * Formats a number for a narrow column, such as `1.23M`.
 * @param {number | null | undefined} value
 */
export function formatCompact(value) {
  if (value && Math.abs(value) >= COMPACT_FROM) {
    // Intl writes B for billions, where SI has G.
    return COMPACT.format(value).replace("B", "G");
  }
  return formatNumber(value);
}

/**
 * Formats an address in hexadecimal.
 * @param {number} address
 */
export function formatAddress(address) {
  return `0x${address.toString(16)}`;
}

/**
 * Formats a duration in the largest unit that fits, such as `1.25 ms`.
 * @param {number} ns
 * @param {number} [resolutionNs] The least difference that must show. The default is 1%.
 */
export function formatDuration(ns, resolutionNs = Math.abs(ns) / 100) {
  const magnitude = Math.log10(Math.max(Math.abs(ns), resolutionNs, 1));
  const largestUnit = TIME_UNITS.length - 1;
  const unit = clamp(Math.floor(magnitude / DIGITS_PER_UNIT), 0, largestUnit);
  const exponent = DIGITS_PER_UNIT * unit;
  const resolution = Math.log10(Math.max(resolutionNs, 1));
  const decimals = clamp(Math.ceil(exponent - resolution), 0, exponent);
  return `${(ns / 10 ** exponent).toFixed(decimals)} ${TIME_UNITS[unit]}`;
}

/**
 * Returns the last component of a path.
 * @param {string} path
 */
export function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * Formats a percentage with one decimal. Only 0 looks like 0.
 * @param {number} percent
 */
export function formatPercent(percent) {
  const text = percent.toFixed(1);
  return percent > 0 && Number(text) === 0 ? "<0.1%" : `${text}%`;
}

/**
 * Formats a count with its noun, such as `1 call` or `1,200 calls`.
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Formats some nanoseconds of a recording, with enough digits to tell their two ends apart.
 * @param {number} from
 * @param {number} to
 */
export function formatTimes(from, to) {
  const resolution = (to - from) / 100;
  return `${formatDuration(from, resolution)} to ${formatDuration(to, resolution)}`;
}

/**
 * Says how many matches a search has, and which of them is chosen.
 * @param {{count: number, at: number | null}} result
 */
export function describeMatch({ count, at }) {
  if (at !== null) {
    return `${formatNumber(at + 1)} of ${formatNumber(count)}`;
  }
  return count === 1 ? "1 match" : `${formatNumber(count)} matches`;
}
