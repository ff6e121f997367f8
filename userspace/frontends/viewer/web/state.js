/** The one selection and time range that all views share. The URL holds it. */

const USUAL = {
  view: "summary",
  /** @type {number | null} */ capture: null,
  /** @type {number | null} */ run: null,
  /** Cycles of a trace. @type {number | null} */ from: null,
  /** @type {number | null} */ to: null,
  /** Nanoseconds of a recording. @type {number | null} */ start: null,
  /** @type {number | null} */ end: null,
  wave: 0,
  /** @type {number | null} */ se: null,
  /** @type {number | null} */ cu: null,
  /** @type {number | null} */ line: null,
  /** The pinned line of source. @type {number | null} */ file: null,
  /** @type {number | null} */ pin: null,
  mode: "sum",
  iteration: 0,
  stacking: "instruction",
  exposed: 0,
  definitions: "",
  hide: "",
  heat: "",
  kernel: "",
};

/** @typedef {typeof USUAL} State */

/** @returns {State} */
function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const value = (/** @type {string} */ name, /** @type {unknown} */ usual) => {
    const text = given.get(name);
    if (text === null) return usual;
    return typeof usual === "string"
      ? text
      : /^\d{1,15}$/.test(text)
        ? Number(text)
        : usual;
  };
  return /** @type {State} */ (
    Object.fromEntries(
      Object.entries(USUAL).map(([name, usual]) => [name, value(name, usual)]),
    )
  );
}

export const state = read();

/** @type {() => void} */
let listener = () => {};
let timer = 0;

function address() {
  const changed = Object.entries(state).filter(
    ([name, value]) => value !== USUAL[/** @type {keyof State} */ (name)],
  );
  return `#${new URLSearchParams(changed.map(([name, value]) => [name, `${value}`]))}`;
}

/** Changes it, as one step of the browser's history. @param {Partial<State>} changes */
export function go(changes) {
  clearTimeout(timer);
  history.replaceState(null, "", address());
  Object.assign(state, changes);
  history.pushState(null, "", address());
  listener();
}

/** Changes it without such a step, as panning does. @param {Partial<State>} changes */
export function adjust(changes) {
  Object.assign(state, changes);
  clearTimeout(timer);
  timer = setTimeout(() => history.replaceState(null, "", address()), 150);
  listener();
}

/** What belongs to one run, and is forgotten with it. */
export const OF_RUN = {
  from: null,
  to: null,
  wave: 0,
  se: null,
  cu: null,
  line: null,
  file: null,
  pin: null,
  iteration: 0,
};

/** @param {() => void} changed */
export function listen(changed) {
  listener = changed;
  addEventListener("popstate", () => {
    clearTimeout(timer);
    Object.assign(state, read());
    changed();
  });
}

/** The names of the plots that are hidden. */
export const hiddenPlots = () => state.hide.split("\n").filter(Boolean);

/** What the server needs to know of the mode and the range, to work out figures. */
export function selection() {
  const [mode, scope] = state.mode.split("-");
  if (mode === "iteration")
    return { one_wave: true, iteration: state.iteration };
  return {
    mode: ["mean", "max"].includes(mode) ? mode : "sum",
    one_wave: scope === "wave",
    from: state.from,
    to: state.to,
  };
}
