/** Instructions with their costs, and arrows to what they wait for and where they jump. */

import { ask, latest } from "../api.js";
import { button, div, make, select, span, withTip } from "../dom.js";
import { fileName, hex, number, short } from "../format.js";
import { List, ROW } from "../list.js";
import { swatch } from "../palette.js";
import { go, selection, state } from "../state.js";
import { Timeline } from "../timeline.js";
import { meter, SAMPLE_COLOURS, source, weight } from "./source.js";

/** @typedef {{vaddr: number | null, text: string, starts: string | null, figures: import("../api.js").Figures, pinned: boolean, stack: {file: number, path: string, line: number, function: string | null}[]}} Line */

/** @type {[string, string][]} */
const MODES = [
  ["sum", "Sum, all waves"],
  ["mean", "Mean, all waves"],
  ["sum-wave", "Sum, this wave"],
  ["mean-wave", "Mean, this wave"],
  ["max-wave", "Max, this wave"],
  ["iteration", "This iteration"],
];
const SVG = "http://www.w3.org/2000/svg";

/** The choice of mode, which follows the state. @param {import("../api.js").Status} status */
export function modes(status) {
  const element = select(
    "Figures",
    status.trace?.has_waves ? MODES : MODES.slice(0, 2),
    state.mode,
    (mode) => go({ mode }),
  );
  return {
    element,
    update: () =>
      Object.assign(/** @type {HTMLElement} */ (element.lastChild), {
        value: state.mode,
      }),
  };
}

/** The chosen wave over time, above a view that has no timeline of its own. @param {import("../api.js").Status} status */
export const waveStrip = (status) =>
  status.trace?.has_waves ? new Timeline(status, "wave") : undefined;

/** The colours of the bars. @param {import("../api.js").Status} status */
export function costKey(status) {
  if (status.trace?.is_sampled) {
    const known = SAMPLE_COLOURS.map(({ colour, label }) =>
      swatch(colour, `${label} `),
    );
    return span("key", ...known, swatch("g", "state not sampled"));
  }
  return span(
    "key",
    swatch("i", "stall "),
    swatch("b", "issue "),
    swatch("g", "idle · pale is hidden"),
  );
}

/** Every figure of a line, for its tip. @param {import("../api.js").Figures} figures */
function exactFigures({ samples, ...cycles }) {
  const named = samples
    ? Object.entries({ samples: cycles.hits, ...samples }).filter(
        ([, count]) => count > 0,
      )
    : Object.entries(cycles);
  return named.map(([name, value]) => `${name} ${number(value)}`).join(" · ");
}

/** @param {[number, number][]} branches @param {[number, number][]} waits */
function arrows(branches, waits) {
  const picture = document.createElementNS(SVG, "svg");
  /** @type {(kind: string, pair: [number, number], x: number, stroke: string) => void} */
  const draw = (kind, [from, to], x, stroke) => {
    const path = picture.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute(
      "d",
      `M42 ${(from + 0.5) * ROW} H${x} V${(to + 0.5) * ROW} H42 m-5 -3.5 l5 3.5 l-5 3.5`,
    );
    path.setAttribute("class", kind);
    path.style.stroke = `var(--${stroke})`;
  };
  branches.sort((a, b) => Math.abs(a[0] - a[1]) - Math.abs(b[0] - b[1]));
  branches.forEach((pair, index) =>
    draw(
      "branch",
      pair,
      22 - 4 * (index % 5),
      pair.includes(state.line ?? 0) ? "accent" : "faint",
    ),
  );
  waits.forEach((pair) => draw("wait", pair, 29, "i"));
  return picture;
}

/** @param {Line} line @param {number} index @param {number} largest */
function row({ vaddr, text, starts, figures, pinned, stack }, index, largest) {
  const { hits, latency, stall, idle, hidden } = figures;
  const kinds = [
    index === state.line && "chosen",
    pinned && "pinned",
    starts !== null && "starts",
    hits === 0 && "cold",
  ];
  const share =
    hidden === null
      ? "–"
      : `${Math.round((100 * hidden) / (weight(figures) || 1))}%`;
  const cycles = figures.samples
    ? []
    : [
        ...[latency, stall].map((value) => span("figure", short(value))),
        span("figure narrow", short(idle)),
        span("figure narrow", share),
      ];
  const cells = hits
    ? [span("figure narrow", short(hits)), ...cycles, meter(figures, largest)]
    : [];
  const onclick = () => go({ line: index, file: null, pin: null });
  const element = make(
    "div",
    { className: ["line", ...kinds].filter(Boolean).join(" "), onclick },
    span("address", index && vaddr !== null ? hex(vaddr) : ""),
    span("text", text),
    ...cells,
  );
  const frames = stack.map(
    (frame, depth) =>
      `${depth ? "inlined into " : ""}${frame.function ? `${frame.function} at ` : ""}${fileName(frame.path)}:${frame.line}`,
  );
  const exact = hits > 0 && exactFigures(figures);
  return withTip(
    element,
    [starts && `Start of ${starts}`, text, exact, ...frames]
      .filter(Boolean)
      .join("\n"),
  );
}

/** The slots of the CU, above the code if there is any. @param {import("../api.js").Status} status @returns {import("../api.js").View} */
export function unit(status) {
  const timeline = new Timeline(status, "unit", {
    fills: true,
    shares: status.trace?.has_code,
  });
  timeline.element.style.flexGrow = "1.4";
  return status.trace?.has_code
    ? code(status, timeline)
    : { element: timeline.element, timeline, update() {} };
}

/** @param {import("../api.js").Status} status @returns {import("../api.js").View} */
export function code(status, timeline = waveStrip(status)) {
  const [list, beside, mode] = [
    new List(() => update()),
    status.trace?.has_source
      ? source(status.trace.is_sampled ? "samples" : "cycles")
      : undefined,
    modes(status),
  ];
  const [search, found] = [
    make("input", {
      type: "search",
      placeholder: "Search",
      ariaLabel: "Search the instructions",
      size: 14,
    }),
    span("faint"),
  ];
  search.onkeydown = async (event) => {
    if (event.key !== "Enter" || !search.value.trim()) return;
    const { line, at, count } = await ask("find", {
      text: search.value,
      line: state.line,
      backwards: event.shiftKey,
    });
    found.textContent = count ? `${at + 1} of ${count}` : "none";
    if (count) go({ line, file: null, pin: null });
  };
  /** @type {number | null | undefined} */
  let revealed;
  const update = latest(async () => {
    const line = state.line;
    /** @type {{total: number, first: number, largest: number, costliest: number, rows: Line[], chosen: Line | null, branches: [number, number][], waits: [number, number][]}} */
    const { total, first, largest, costliest, rows, chosen, branches, waits } =
      await ask("code", {
        ...selection(),
        ...list.page(),
        line,
        file: state.file,
        source_line: state.pin,
      });
    list.show(
      total,
      first,
      rows.map((one, index) => row(one, first + index, largest)),
      arrows(branches, waits),
    );
    const wanted = line ?? (revealed === undefined ? costliest : null);
    if (line !== revealed && wanted !== null && list.reveal(wanted)) update();
    revealed = line;
    mode.update();
    beside?.follow(chosen?.stack ?? []);
  });
  const names = status.trace?.is_sampled
    ? ["samples"]
    : ["hits", "latency", "stall", "idle", "hidden"];
  const head = div(
    "line head",
    span("address", "address"),
    span("text"),
    ...names.map((name, at) =>
      span(at === 1 || at === 2 ? "figure" : "figure narrow", name),
    ),
    span("meter"),
  );
  const bar = div(
    "bar",
    mode.element,
    button("←", "Back", () => history.back()),
    button("→", "Forward", () => history.forward()),
    search,
    found,
    span("grow"),
    costKey(status),
  );
  return {
    element: div(
      "column",
      timeline?.element,
      div("split", beside?.element, div("column isa", bar, head, list.element)),
    ),
    timeline,
    update,
  };
}
