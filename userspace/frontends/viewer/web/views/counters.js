/** The Counters view: counters on the trace's clock, and an editor in which to derive more. */

import { ask, coalesce, whileBusy } from "../api.js";
import { button, checkBox, div, fill, heading, make, note } from "../dom.js";
import { entriesOf, withEntry } from "../fields.js";
import { clamp, formatNumber } from "../format.js";
import { hideNotice, showNotice } from "../notice.js";
import { Pane } from "../panes.js";
import { adjust, navigate, state } from "../state.js";
import { traceTimeline } from "../timeline/waves.js";

/** @import { DefinitionError, DefinitionResults, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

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

/** The most text that the editor takes. The text is kept in the URL, and sent with every pan. */
const MAX_BYTES = 100_000;

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function countersView(status) {
  const timeline = traceTimeline(status, {
    load: (viewport) =>
      ask("rows/counters", {
        ...viewport,
        definitions: state.definitions,
        hide: entriesOf(state.hide),
      }),
    sizing: "fill",
  });
  const editor = new DefinitionsEditor();
  const pane = new Pane(
    { name: "editor", title: "Derived counters", side: "right", percent: 44 },
    editor.element,
  );
  return {
    element: div("split", timeline.element, pane.element),
    timeline,
    update() {
      pane.update();
      editor.update();
    },
  };
}

/** The panel beside the plots: the editor, its results, the choice of plots and the help. */
class DefinitionsEditor {
  #input = make("textarea", {
    spellcheck: false,
    maxLength: MAX_BYTES,
    ariaLabel: "Derived counters",
    placeholder: "name := expression",
  });
  /** A text area cannot underline, so an invisible copy of its text lies behind it and does. */
  #backdrop = make("pre");
  #results = div("");
  #plots = div("checks");
  #counterNames = div("mono");
  #builtIn = make("pre", { className: "help" });

  /** Tells whether the results are still those of the state. */
  #shownKey = "";

  /** Makes the panel. */
  constructor() {
    const input = this.#input;
    input.oninput = () => adjust({ definitions: input.value });
    input.onscroll = () =>
      this.#backdrop.scrollTo(input.scrollLeft, input.scrollTop);

    const picker = make("input", { type: "file", hidden: true });
    picker.onchange = () => whileBusy(() => loadDefinitions(picker));
    const fileButtons = div(
      "bar",
      button("Load", "Load definitions", () => picker.click()),
      button("Save", "Save the definitions", () => download(input.value)),
      picker,
    );
    const summary = make("summary", {}, "The built-in definitions");
    this.element = div(
      "content",
      div("definitions", this.#backdrop, input),
      this.#results,
      fileButtons,
      heading("Plots"),
      this.#plots,
      heading("Help"),
      make("pre", { className: "help" }, HELP),
      this.#counterNames,
      make("details", {}, summary, this.#builtIn),
    );
  }

  /** Has the server evaluate the definitions, if they or the hidden plots have changed. */
  update = coalesce(async () => {
    const { definitions, hide } = state;
    if (this.#input.value !== definitions) {
      this.#input.value = definitions;
    }
    const key = JSON.stringify([definitions, hide]);
    if (key === this.#shownKey) {
      return;
    }
    this.#shownKey = key;
    const results = await ask("definitions", { definitions });
    fill(this.#backdrop, ...underlineErrors(definitions, results.faults));
    fill(this.#results, ...resultLines(results));
    fill(this.#plots, ...results.plots.map(plotBox));
    this.#counterNames.textContent = results.counters.join(" ");
    this.#builtIn.textContent = results.built_in;
  });
}

/**
 * Makes the check box that shows or hides a plot.
 * @param {string} name
 */
function plotBox(name) {
  const isShown = !entriesOf(state.hide).includes(name);
  return checkBox(name, isShown, (isOn) =>
    navigate({ hide: withEntry(state.hide, name, !isOn) }),
  );
}

/**
 * Makes a line for each error, for each omission, and for each value that has no time.
 * @param {DefinitionResults} results
 */
function resultLines({ faults, numbers, omissions }) {
  const errors = faults.map(({ line, message }) =>
    div("problem", `Line ${line}: ${message}`),
  );
  const values = numbers.map(([name, value]) =>
    div("mono", `${name} = ${formatNumber(value)}`),
  );
  return [
    ...errors,
    ...omissions.map((text) => note(text)),
    div("numbers", ...values),
  ];
}

/**
 * Returns a text in pieces, with each error underlined from its start to the end of its line.
 * @param {string} text
 * @param {DefinitionError[]} errors
 */
function underlineErrors(text, errors) {
  const pieces = [];
  for (const [index, line] of text.split("\n").entries()) {
    const error = errors.find((candidate) => candidate.line === index + 1);
    if (error) {
      const start = clamp((error.column ?? 1) - 1, 0, line.length - 1);
      pieces.push(line.slice(0, start), make("u", {}, line.slice(start)), "\n");
    } else {
      pieces.push(`${line}\n`);
    }
  }
  return pieces;
}

/**
 * Replaces the definitions with the file that the user has picked, and offers to undo that.
 * @param {HTMLInputElement} picker
 */
async function loadDefinitions(picker) {
  const file = picker.files?.[0];
  // Without this, picking the same file again would not count as a change.
  picker.value = "";
  if (!file) {
    return;
  }
  if (file.size > MAX_BYTES) {
    const limit = formatNumber(MAX_BYTES);
    throw new Error(
      `${file.name} has over ${limit} bytes; use 'gpmu trace counters --derived'`,
    );
  }
  const text = await file.text();
  const previous = state.definitions;
  navigate({ definitions: text.replace(/\r\n?/g, "\n") });
  if (previous.trim() && previous !== state.definitions) {
    const undo = button("Undo", "Bring back the earlier definitions", () => {
      navigate({ definitions: previous });
      hideNotice();
    });
    showNotice(`${file.name} has replaced your definitions. `, undo);
  }
}

/**
 * Has the browser save the definitions as a file.
 * @param {string} definitions
 */
function download(definitions) {
  const href = URL.createObjectURL(new Blob([definitions]));
  make("a", { href, download: "counters.def" }).click();
  URL.revokeObjectURL(href);
}
