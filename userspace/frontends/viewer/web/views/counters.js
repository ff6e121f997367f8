/** Counters on the trace's clock, and an editor for deriving more. */

import { ask, latest } from "../api.js";
import { button, div, fill, make } from "../dom.js";
import { number } from "../format.js";
import { adjust, state } from "../state.js";
import { Timeline } from "../timeline.js";
import { plotChoices } from "./lanes.js";

const HELP = `name := expression   # a comment
_name := …           a temporary: not plotted
Values have the axes XCC, SE, CU and TIME.
+ - * /   == < > <= >=   & |
min(a, b, …)   max(a, b, …)
sum[a]   mean[a]   min[a]   max[a]
sum[a, axis=CU]   sum[a, axis=[SE, CU]]
select[a, 0, axis=SE]   select[a, 2:10:2]
remove[a, -1]   delta[a]   linear(n)
SCLOCK is the time of each sample.`;
const MAX_BYTES = 100_000;

/** @typedef {{line: number | null, column: number | null, message: string}} Fault */

/** The text again, behind the editor, with each error underlined from where it starts. @param {string} text @param {Fault[]} faults */
const underlined = (text, faults) =>
  text.split("\n").flatMap((line, index) => {
    const fault = faults.find((one) => one.line === index + 1);
    const at = Math.max(0, Math.min((fault?.column ?? 1) - 1, line.length - 1));
    return fault
      ? [line.slice(0, at), make("u", {}, line.slice(at)), "\n"]
      : [`${line}\n`];
  });

/** @param {import("../api.js").Status} status @returns {import("../api.js").View} */
export function counters(status) {
  const timeline = new Timeline(status, "counters", { fills: true });
  const [behind, results, plots, names, builtIn] = [
    make("pre"),
    div(""),
    div("checks"),
    div("mono"),
    make("pre", { className: "help" }),
  ];
  const editor = make("textarea", {
    spellcheck: false,
    maxLength: MAX_BYTES,
    ariaLabel: "Derived counters",
    placeholder: "name := expression",
  });
  editor.oninput = () => adjust({ definitions: editor.value });
  editor.onscroll = () => behind.scrollTo(editor.scrollLeft, editor.scrollTop);
  const picker = make("input", { type: "file", hidden: true });
  picker.onchange = async () => {
    const file = picker.files?.[0];
    if (file && file.size > MAX_BYTES)
      throw new Error(
        `${file.name} has over ${number(MAX_BYTES)} bytes; use 'gpmu trace counters --derived'`,
      );
    if (file)
      adjust({ definitions: (await file.text()).replace(/\r\n?/g, "\n") });
    picker.value = "";
  };
  const save = () => {
    const href = URL.createObjectURL(new Blob([editor.value]));
    make("a", { href, download: "counters.def" }).click();
    URL.revokeObjectURL(href);
  };
  let shown = "";
  const update = latest(async () => {
    const { definitions, hide } = state;
    if (editor.value !== definitions) editor.value = definitions;
    if (shown === JSON.stringify([definitions, hide])) return;
    shown = JSON.stringify([definitions, hide]);
    /** @type {{plots: string[], numbers: [string, number | null][], faults: Fault[], counters: string[], built_in: string}} */
    const answer = await ask("definitions", { definitions });
    fill(behind, ...underlined(definitions, answer.faults));
    fill(
      results,
      ...answer.faults.map(({ line, message }) =>
        div("problem", `Line ${line}: ${message}`),
      ),
      ...answer.numbers.map(([name, value]) =>
        div("mono", `${name} = ${number(value)}`),
      ),
    );
    fill(plots, ...plotChoices(answer.plots));
    [names.textContent, builtIn.textContent] = [
      answer.counters.join(" "),
      answer.built_in,
    ];
  });
  const side = div(
    "side",
    make("h2", {}, "Derived counters"),
    div("editor", behind, editor),
    results,
    div(
      "bar",
      button("Load", "Load definitions", () => picker.click()),
      button("Save", "Save the definitions", save),
      picker,
    ),
    make("h2", {}, "Plots"),
    plots,
    make("h2", {}, "Help"),
    make("pre", { className: "help" }, HELP),
    names,
    make(
      "details",
      {},
      make("summary", {}, "The built-in definitions"),
      builtIn,
    ),
  );
  return { element: div("split", timeline.element, side), timeline, update };
}
