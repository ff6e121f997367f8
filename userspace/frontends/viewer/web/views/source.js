/** The source beside the instructions. */

import { ask, latest } from "../api.js";
import { div, fill, make, select, span } from "../dom.js";
import { fileName, short } from "../format.js";
import { List } from "../list.js";
import { go, selection, state } from "../state.js";

/** @typedef {import("../api.js").Figures} Figures */

/** The latency and idle time; or for PC sampling, the samples. @param {Figures} figures */
export const weight = ({ hits, latency, idle }) =>
  latency === null ? hits : latency + (idle ?? 0);

/** The colour of each thing that PC sampling can find a wave doing. The rarer reasons for a stall share one. */
export const SAMPLE_COLOURS = [
  { colour: "b", label: "issued", reasons: ["issued"] },
  { colour: "i", label: "waitcnt", reasons: ["waitcnt"] },
  { colour: "c", label: "barrier", reasons: ["barrier"] },
  { colour: "d", label: "ALU dependency", reasons: ["alu_dependency"] },
  { colour: "a", label: "arbitration", reasons: ["arbitration"] },
  { colour: "f", label: "pipe", reasons: ["pipe"] },
  { colour: "e", label: "fetch", reasons: ["fetch"] },
  {
    colour: "G",
    label: "other stall",
    reasons: ["none", "internal", "other", "sleep"],
  },
];

/** @param {number} hits @param {Record<string, number>} samples @returns {[string, number][]} */
function sampleParts(hits, samples) {
  /** @type {[string, number][]} */
  const known = SAMPLE_COLOURS.map(({ colour, reasons }) => [
    colour,
    reasons.reduce((sum, reason) => sum + samples[reason], 0),
  ]);
  // Sampling by host trap does not say what the wave was doing.
  const unknown = hits - known.reduce((sum, [, size]) => sum + size, 0);
  return [...known, ["g", Math.max(unknown, 0)]];
}

/** The colours and sizes of the parts of a cost. @param {Figures} figures @returns {[string, number][]} */
export function parts(figures) {
  if (figures.samples) return sampleParts(figures.hits, figures.samples);
  return [
    ["i", figures.stall ?? 0],
    ["b", weight(figures) - (figures.stall ?? 0) - (figures.idle ?? 0)],
    ["g", figures.idle ?? 0],
  ];
}

/** A bar whose hidden share is pale. @param {Figures} figures @param {number} largest @param {number} [inclusive] */
export function meter(figures, largest, inclusive = 0) {
  const whole = weight(figures);
  const sizes = [
    ...parts(figures),
    /** @type {[string, number]} */ (["rule", inclusive - whole]),
  ].filter(([, size]) => size > 0);
  const edge = (100 * (whole - (figures.hidden ?? 0))) / largest;
  const maskImage = figures.hidden
    ? `linear-gradient(90deg, #000 ${edge}%, #0006 ${edge}%)`
    : "";
  return make(
    "span",
    { className: "meter", css: { maskImage } },
    ...sizes.map(([name, size]) =>
      make("i", {
        css: {
          width: `${(100 * size) / largest}%`,
          background: `var(--${name})`,
        },
      }),
    ),
  );
}

/** @param {number} file @param {number} line */
async function pin(file, line) {
  const isPinned = state.file === file && state.pin === line;
  const found = isPinned
    ? null
    : (await ask("find", { file, source_line: line })).line;
  go({ file, pin: isPinned ? null : line, line: found ?? state.line });
}

/** @param {string} unit what the figures count: cycles or samples */
export function source(unit) {
  const [bar, list] = [div("bar"), new List(() => update())];
  /** Where the chosen instruction comes from, innermost first. @type {{file: number, line: number}[]} */
  let stack = [];
  let [revealed, chooser] = ["", ""];
  const update = latest(async () => {
    const frame =
      stack.find(({ file }) => file === state.file) ??
      (state.file === null ? stack[0] : undefined);
    const wanted = state.pin ?? frame?.line;
    const answer = await ask("source", {
      ...selection(),
      ...list.page(),
      file: state.file ?? frame?.file,
      source_line: wanted,
    });
    const row = (
      /** @type {{number: number, text: string, figures: Figures | null, inclusive: number | null}} */ {
        number,
        text,
        figures,
        inclusive,
      },
    ) => {
      const isChosen = stack.some(
        ({ file, line }) => file === answer.file && line === number,
      );
      const className = `line${state.pin === number ? " pinned" : isChosen ? " chosen" : ""}${figures ? "" : " cold"}`;
      const cost = figures
        ? [
            span("figure narrow", short(inclusive)),
            meter(figures, answer.largest, inclusive ?? 0),
          ]
        : [];
      return make(
        "div",
        { className, onclick: () => pin(answer.file, number) },
        span("address", `${number}`),
        span("text", text),
        ...cost,
      );
    };
    list.show(answer.total, answer.first, answer.rows.map(row));
    if (chooser !== `${answer.file}`) {
      const files = select(
        "Source",
        answer.files.map(
          (/** @type {string} */ path, /** @type {number} */ index) => [
            index,
            fileName(path),
          ],
        ),
        answer.file,
        (file) => go({ file: Number(file), pin: null }),
      );
      fill(
        bar,
        files,
        !answer.has_text &&
          span("faint clip grow", "No text: give its folder with --source"),
      );
      [chooser, bar.title] = [`${answer.file}`, answer.files[answer.file]];
    }
    if (revealed !== `${answer.file} ${wanted}` && answer.chosen !== null)
      list.reveal(answer.chosen);
    revealed = `${answer.file} ${wanted}`;
  });
  const head = div(
    "line head",
    span("address", "line"),
    span("text"),
    span("figure", unit),
    span("meter"),
  );
  return {
    element: div("column source", bar, head, list.element),
    /** @param {typeof stack} frames */
    follow(frames) {
      stack = frames;
      update();
    },
  };
}
