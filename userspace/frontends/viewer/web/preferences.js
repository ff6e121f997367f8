/**
 * The theme and the sizes of panes, which outlast the server.
 *
 * They are kept in a cookie. Each start of the server has another port, and a browser's other
 * stores are separate for each port.
 */

const COOKIE = "gpmu_view=";
const YEAR_S = 365 * 24 * 3600;

/** Returns all preferences. */
function readAll() {
  const cookies = document.cookie.split("; ");
  const stored = cookies.find((cookie) => cookie.startsWith(COOKIE));
  return new URLSearchParams(stored?.slice(COOKIE.length));
}

/**
 * Returns a preference, or null if the user has none.
 * @param {string} name
 */
export function preference(name) {
  return readAll().get(name);
}

/**
 * Stores a preference.
 * @param {string} name
 * @param {string} value
 */
export function setPreference(name, value) {
  const all = readAll();
  all.set(name, value);
  document.cookie = `${COOKIE}${all}; path=/; max-age=${YEAR_S}; samesite=strict`;
}
