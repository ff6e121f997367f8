/** The fields of the page's state, their defaults, and their form in the URL. */

/**
 * A list, such as `hide`, has one entry on each line. A number that is null has not been chosen.
 * @typedef {object} State
 * @property {string} view The name of the view that is open.
 * @property {number | null} capture The index of the capture. Null is the last.
 * @property {number | null} finding The index of the finding whose evidence is shown.
 * @property {string} section The id of the summary's table that a finding points to.
 * @property {string} closed The names of the panes that the user has closed.
 * @property {string} fold The groups of rows that the user has folded.
 * @property {string} unfold The groups of rows that the user has unfolded.
 * @property {string} hide The names of the hidden plots.
 *
 * @property {number | null} start The first nanosecond of a recording that is shown.
 * @property {number | null} end The nanosecond at which the shown range ends.
 * @property {number | null} since The first nanosecond that is selected.
 * @property {number | null} until The nanosecond at which the selection ends.
 * @property {number | null} step The number of the chosen step.
 * @property {string} gpus The indices of the chosen GPUs. Without any, all are chosen.
 * @property {string} item The timeline's selected item, such as `scope-12`, unless it is a call.
 * @property {string} search The name, or the part of names, that the timeline marks.
 * @property {string} plot The names of the plots that the user has asked for.
 * @property {string} heat The name of the counter in the heat map.
 *
 * @property {string} by What a row of the table of kernels is, as `gpmu kernels --by` takes it.
 * @property {string} sort The column that this table is sorted by, with `:up` if it ascends.
 * @property {string} filter The text that its rows must contain.
 * @property {string} family The name of the family whose kernels are listed.
 * @property {string} operator The name of the operator whose kernels are listed.
 * @property {string} scope The path of the scope whose kernels are listed.
 * @property {string} kernel The name of the chosen kernel.
 * @property {number | null} call The index of the chosen call among the dispatches.
 * @property {string} tab The name of the kernel's tab that is open.
 * @property {string} gpu The name of the GPU whose panels and heat map are shown.
 * @property {string} order The column that the kernel's calls are sorted by, as in `sort`.
 * @property {number | null} shortest The least duration of the calls that are listed.
 * @property {number | null} longest The duration that they stay below.
 *
 * @property {number | null} run The index of the run among the thread traces. Null is the largest.
 * @property {number | null} from The first cycle of a thread trace that is shown.
 * @property {number | null} to The cycle at which the shown range ends.
 * @property {number | null} first The first cycle that is measured.
 * @property {number | null} last The cycle at which the measured range ends.
 * @property {number} wave The index of the chosen wave.
 * @property {number | null} se The SE of the chosen CU, if that is not the wave's.
 * @property {number | null} cu The number of that CU.
 * @property {number | null} line The index of the chosen instruction in the listing.
 * @property {number | null} file The index of the source file that the user chose.
 * @property {number | null} pin The number of the pinned line in that file.
 * @property {string} class The class of instructions that the listing marks.
 * @property {string} find The text that is searched for in the listing.
 * @property {string} mode How costs are summed. The values are listed in `costs.js`.
 * @property {number | null} loop The index of the first line to run of the loop that is stepped.
 * @property {number} iteration The number of the chosen iteration of that loop, from 0.
 * @property {string} stacking What the frames of the flame graph are.
 * @property {number} exposed 1 if the flame graph leaves out hidden cycles, and otherwise 0.
 * @property {string} focus The frames down to the one that the flame graph is zoomed in on.
 * @property {string} definitions The text of the editor of derived counters.
 */

/** The changes that forget all that belongs to one run. They go with every change of run. */
export const FORGET_RUN = {
  from: null,
  to: null,
  first: null,
  last: null,
  wave: 0,
  se: null,
  cu: null,
  line: null,
  file: null,
  pin: null,
  class: "",
  loop: null,
  iteration: 0,
  focus: "",
};

/** The changes that make the table of kernels cover all of the chosen GPUs' work. */
export const FORGET_PART = {
  since: null,
  until: null,
  step: null,
  family: "",
  operator: "",
  scope: "",
};

/** The changes that forget the chosen kernel, and its call. */
export const FORGET_KERNEL = {
  kernel: "",
  call: null,
  shortest: null,
  longest: null,
};

/** The changes that forget all that belongs to one capture. */
export const FORGET_CAPTURE = {
  ...FORGET_RUN,
  ...FORGET_PART,
  ...FORGET_KERNEL,
  run: null,
  finding: null,
  start: null,
  end: null,
  gpus: "",
  gpu: "",
  item: "",
};

/** @type {State} */
const DEFAULTS = {
  view: "summary",
  capture: null,
  ...FORGET_CAPTURE,
  section: "",
  closed: "",
  fold: "",
  unfold: "",
  hide: "",
  search: "",
  plot: "",
  heat: "",
  by: "kernel",
  sort: "",
  filter: "",
  tab: "calls",
  order: "",
  find: "",
  mode: "sum",
  stacking: "instruction",
  exposed: 0,
  definitions: "",
};

/** A number in the URL has at most 15 digits, which a JavaScript number holds exactly. */
const WHOLE_NUMBER = /^-?\d{1,15}$/;

/** The host's first calls come before the time 0 of a recording, so these may be negative. */
const SIGNED_TIMES = ["start", "end", "since", "until"];
const OTHER_TIMES = ["from", "to", "first", "last", "shortest", "longest"];

/** The server keeps the number of a CU in 8 bits, and any other index in 32. */
const MAX_CU = 255;
const MAX_INDEX = 2 ** 32 - 1;

/**
 * Returns whether a field can have a number.
 * @param {string} name
 * @param {number} value
 */
function isInRange(name, value) {
  if (SIGNED_TIMES.includes(name)) {
    return true;
  }
  if (OTHER_TIMES.includes(name)) {
    return value >= 0;
  }
  return value >= 0 && value <= (name === "cu" ? MAX_CU : MAX_INDEX);
}

/**
 * Returns the state that the fragment of a URL describes, and the fields that could not be read. A
 * field is text if its default is, and otherwise a whole number.
 * @param {string} fragment
 */
export function parseFragment(fragment) {
  /** @type {Record<string, string | number | null>} */
  const fields = { ...DEFAULTS };
  const unreadable = [];
  for (const [name, text] of new URLSearchParams(fragment.slice(1))) {
    if (!Object.hasOwn(DEFAULTS, name)) {
      continue;
    }
    if (typeof fields[name] === "string") {
      fields[name] = text;
    } else if (WHOLE_NUMBER.test(text) && isInRange(name, Number(text))) {
      fields[name] = Number(text);
    } else {
      unreadable.push(`${name}=${text}`);
    }
  }
  return { fields: /** @type {State} */ (fields), unreadable };
}

/**
 * Returns the fragment of a URL, which holds whatever differs from the defaults.
 * @param {State} fields
 */
export function fragmentOf(fields) {
  const given = new URLSearchParams();
  for (const [name, value] of Object.entries(fields)) {
    if (value !== DEFAULTS[/** @type {keyof State} */ (name)]) {
      given.set(name, String(value));
    }
  }
  return `#${given}`;
}

/**
 * Returns the entries of a field that is a list.
 * @param {string} list
 */
export function entriesOf(list) {
  return list.split("\n").filter(Boolean);
}

/**
 * Returns a list with or without an entry.
 * @param {string} list
 * @param {string} entry
 * @param {boolean} isListed
 */
export function withEntry(list, entry, isListed) {
  const others = entriesOf(list).filter((known) => known !== entry);
  return (isListed ? [...others, entry] : others).join("\n");
}
