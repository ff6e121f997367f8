/** How the cost of instructions is chosen and drawn, in the Code and Hotspots views. */

import { dropDown, make, span } from "./dom.js";
import { formatNumber } from "./format.js";
import { STALL_COLOUR, cssColour, swatch } from "./palette.js";
import { costQuery, navigate, state } from "./state.js";

/** @import { Cost, SampleCounts, Status } from "./routes.js" */

/**
 * One coloured part of a bar. Its size is in cycles, or for PC sampling in samples.
 * @typedef {{colour: string, size: number}} CostPart
 */

const ISSUE_COLOUR = "blue";
const IDLE_COLOUR = "grey";
const UNKNOWN_STATE_COLOUR = "grey";
/** The colour of the cost of code that was inlined into a line of source. */
const INLINED_COLOUR = "rule";

/** The values of `state.mode` that every trace allows. */
const MODES_OF_TOTALS = [
  { value: "sum", text: "Sum, all waves" },
  { value: "mean", text: "Mean, all waves" },
];

/** The values of `state.mode` that need the single events of the waves. */
const MODES_OF_EVENTS = [
  { value: "max", text: "Max, all waves" },
  { value: "sum-wave", text: "Sum, this wave" },
  { value: "mean-wave", text: "Mean, this wave" },
  { value: "max-wave", text: "Max, this wave" },
  { value: "iteration", text: "This iteration" },
];

/**
 * The colour of each state in which PC sampling can find a wave. The rarer stalls share one.
 * @type {{colour: string, label: string, counts: (keyof SampleCounts)[]}[]}
 */
const SAMPLED_STATES = [
  { colour: ISSUE_COLOUR, label: "issued", counts: ["issued"] },
  { colour: STALL_COLOUR, label: "waitcnt", counts: ["waitcnt"] },
  { colour: "pink", label: "barrier", counts: ["barrier"] },
  { colour: "orange", label: "ALU dependency", counts: ["alu_dependency"] },
  { colour: "green", label: "arbitration", counts: ["arbitration"] },
  { colour: "indigo", label: "pipe", counts: ["pipe"] },
  { colour: "light-sky", label: "fetch", counts: ["fetch"] },
  {
    colour: "olive",
    label: "other stall",
    counts: ["none", "internal", "other", "sleep"],
  },
];

/**
 * Returns the size of a cost: its latency and idle time, or for PC sampling its samples.
 * @param {Cost} cost
 */
export function weight({ hits, latency, idle }) {
  return latency === null ? hits : latency + (idle ?? 0);
}

/**
 * Returns the part of a cost's weight that no other work overlapped.
 * @param {Cost} cost
 */
export function exposedWeight(cost) {
  return weight(cost) - (cost.hidden ?? 0);
}

/**
 * Splits a cost into parts that add up to its weight.
 * @param {Cost} cost
 * @returns {CostPart[]}
 */
export function costParts(cost) {
  if (cost.samples) {
    return sampleParts(cost.hits, cost.samples);
  }
  const stall = cost.stall ?? 0;
  const idle = cost.idle ?? 0;
  return [
    { colour: STALL_COLOUR, size: stall },
    { colour: ISSUE_COLOUR, size: weight(cost) - stall - idle },
    { colour: IDLE_COLOUR, size: idle },
  ];
}

/**
 * Splits PC samples by the state in which they found the wave.
 * @param {number} total
 * @param {SampleCounts} samples
 * @returns {CostPart[]}
 */
function sampleParts(total, samples) {
  const parts = [];
  let unknown = total;
  for (const { colour, counts } of SAMPLED_STATES) {
    const size = counts.reduce((sum, name) => sum + samples[name], 0);
    parts.push({ colour, size });
    unknown -= size;
  }
  // Sampling by host trap does not say what the wave was doing.
  parts.push({ colour: UNKNOWN_STATE_COLOUR, size: Math.max(unknown, 0) });
  return parts;
}

/**
 * Makes the bar of a cost. The share that other work overlapped is pale.
 * @param {Cost} cost
 * @param {number} largest The weight that would fill the bar.
 * @param {number} [inclusive] For a line of source, its weight with that of what was inlined there.
 */
export function costBar(cost, largest, inclusive = 0) {
  const bar = span("meter");
  const inlined = { colour: INLINED_COLOUR, size: inclusive - weight(cost) };
  for (const { colour, size } of [...costParts(cost), inlined]) {
    if (size > 0) {
      const width = `${(100 * size) / largest}%`;
      bar.append(make("i", { css: { width, background: cssColour(colour) } }));
    }
  }
  if (cost.hidden) {
    const edge = (100 * exposedWeight(cost)) / largest;
    bar.style.maskImage = `linear-gradient(90deg, #000 ${edge}%, #0006 ${edge}%)`;
  }
  return bar;
}

/**
 * Makes the legend of the bars' colours.
 * @param {Status} status
 */
export function costLegend(status) {
  if (status.trace?.is_sampled) {
    return span(
      "key",
      ...SAMPLED_STATES.map(({ colour, label }) => swatch(colour, `${label} `)),
      swatch(UNKNOWN_STATE_COLOUR, "state not sampled"),
    );
  }
  return span(
    "key",
    swatch(STALL_COLOUR, "stall "),
    swatch(ISSUE_COLOUR, "issue "),
    swatch(IDLE_COLOUR, "idle · pale is hidden"),
  );
}

/**
 * Makes the drop-down list of the ways to sum costs, and the words that say which cycles they
 * cover. Its `update` makes it follow the state.
 * @param {Status} status
 * @param {"all" | "sums"} offered A flame graph can only add up, so it shows any mode as a sum.
 */
export function modeChooser(status, offered = "all") {
  const hasWaves = Boolean(status.trace?.has_waves);
  const all = [...MODES_OF_TOTALS, ...(hasWaves ? MODES_OF_EVENTS : [])];
  /** @type {(mode: string) => string} */
  const asOffered = (mode) =>
    offered === "all" ? mode : mode.replace(/^(mean|max)/, "sum");
  const modes = all.filter(({ value }) => asOffered(value) === value);
  const label = dropDown("Figures", modes, "", (mode) => navigate({ mode }));
  const select = /** @type {HTMLSelectElement} */ (label.control);
  const cycles = span("faint scope");
  return {
    element: span("group", label, cycles),
    update() {
      const mode = asOffered(state.mode);
      const isKnown = modes.some(({ value }) => value === mode);
      select.value = isKnown ? mode : "sum";
      const { from, to } = costQuery();
      const isPart = hasWaves && from !== null && to !== null;
      cycles.textContent = isPart
        ? `in the cycles ${formatNumber(from)} to ${formatNumber(to)}`
        : "over the whole run";
    },
  };
}

/**
 * Lists every figure of a cost in full. Of PC samples, only the states that occurred are listed.
 * @param {Cost} cost
 */
export function exactFigures({ hits, latency, stall, idle, hidden, samples }) {
  let figures = Object.entries({ hits, latency, stall, idle, hidden });
  if (samples) {
    const counts = Object.entries({ samples: hits, ...samples });
    figures = counts.filter(([, count]) => count > 0);
  }
  return figures
    .map(([name, value]) => `${name} ${formatNumber(value)}`)
    .join(" · ");
}
