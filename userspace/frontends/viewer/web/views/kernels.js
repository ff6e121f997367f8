/** The Kernels view: the table of kernels or of their groups, above the details of one kernel. */

import { ask, whenChanged } from "../api.js";
import { button, div, dropDown, fill, note, searchBox, span } from "../dom.js";
import { clamp, counted, formatTimes } from "../format.js";
import { link } from "../links.js";
import { Pane } from "../panes.js";
import { adjust, navigate, partQuery, state } from "../state.js";
import { sortQuery, tableElement, tableNotes } from "../table.js";
import { KernelPane } from "./kernel.js";
import { gpuChooser } from "./view.js";

/** @import { State } from "../fields.js" */
/** @import { KernelList, Rows, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/**
 * What a row can be, and what a capture lacks if it has no such rows.
 * @type {{value: Rows, text: string, lack: string}[]}
 */
const GROUPINGS = [
  { value: "kernel", text: "kernel", lack: "No kernel ran here." },
  { value: "family", text: "family", lack: "No kernel ran here." },
  { value: "op", text: "operator", lack: "No launches were traced here." },
  { value: "scope", text: "scope", lack: "The program marked no scopes here." },
  { value: "step", text: "step", lack: "No steps were found here." },
  { value: "gpu", text: "GPU", lack: "No kernel names its GPU here." },
];

/** The pixels that the columns of numbers take, and that a character of a name takes. */
const NUMBERS_WIDTH = 680;
const CHARACTER_WIDTH = 7.5;
const MAX_NAME_WIDTH = 110;

/** Returns how many characters of a name there is room for. */
function nameWidth() {
  const room = Math.floor((innerWidth - NUMBERS_WIDTH) / CHARACTER_WIDTH);
  return clamp(room, 0, MAX_NAME_WIDTH);
}

/** Returns the grouping that the state names, or else the first. */
function grouping() {
  return GROUPINGS.find(({ value }) => value === state.by) ?? GROUPINGS[0];
}

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function kernelsView(status) {
  const table = new KernelTable((name) => details.show(name));
  const details = new KernelPane(status, (name) => table.highlight(name));
  const pane = new Pane(
    { name: "kernel", title: "Kernel", side: "bottom", percent: 62 },
    details.element,
  );
  pane.controls.append(details.title);

  const rowsChooser = dropDown("Rows", GROUPINGS, "", (by) =>
    navigate({ by, sort: "", filter: "" }),
  );
  const select = /** @type {HTMLSelectElement} */ (rowsChooser.control);
  const filter = searchBox("Filter", (text) => adjust({ filter: text }));
  const gpus = gpuChooser(status);
  const bar = div("bar", rowsChooser, filter.input, gpus.element, table.chips);
  return {
    element: div("column", bar, table.element, pane.element),
    update() {
      select.value = grouping().value;
      filter.show(state.filter);
      gpus.update();
      pane.element.hidden = grouping().value !== "kernel";
      pane.update();
      table.update();
      details.update();
    },
  };
}

class KernelTable {
  element = div("content kernel-table");
  /** The parts of the capture that the table is limited to. */
  chips = span("group");

  /**
   * The kernel of each row.
   * @type {string[]}
   */
  #names = [];
  #highlighted = "";
  #onLoaded;

  /** @param {(firstKernel: string) => void} onLoaded Gets the name in the first row. */
  constructor(onLoaded) {
    this.#onLoaded = onLoaded;
  }

  update = whenChanged(
    () => [partQuery(), state.by, state.sort, state.filter, nameWidth()],
    async () => {
      const list = await ask("kernels", {
        ...partQuery(),
        ...sortQuery(state.sort),
        by: grouping().value,
        filter: state.filter,
        name_width: nameWidth(),
      });
      const sorting = {
        order: state.sort,
        changes: (/** @type {string} */ sort) => ({ sort }),
      };
      const { table } = list;
      fill(
        this.element,
        table.rows.length > 0 && tableElement(table, { sorting }),
        ...tableNotes(table),
        emptyNote(list),
      );
      fill(this.chips, ...partChips(list));
      this.#names = list.names;
      this.highlight(this.#highlighted);
      this.#onLoaded(list.names[0] ?? "");
    },
    this.element,
  );

  /**
   * Highlights a kernel's row, and scrolls to it.
   * @param {string} name
   */
  highlight(name) {
    this.#highlighted = name;
    const rows = this.element.querySelectorAll("tbody tr");
    for (const [index, row] of [...rows].entries()) {
      const isChosen = name !== "" && this.#names[index] === name;
      row.classList.toggle("chosen", isChosen);
      if (isChosen) {
        row.scrollIntoView({ block: "nearest" });
      }
    }
  }
}

/**
 * Makes the remark on what the filter has removed, or on why there are no rows at all.
 * @param {KernelList} list
 */
function emptyNote({ table, filtered }) {
  if (filtered > 0) {
    return note(`The filter hides ${counted(filtered, "row")}.`);
  }
  return table.rows.length === 0 && note(grouping().lack);
}

/**
 * Makes a chip for each limit of the table, with a button that lifts it.
 * @param {KernelList} list
 */
function partChips({ span: stepSpan }) {
  const { since, until, step, family, operator, scope } = state;
  /** @type {(text: string, changes: Partial<State>) => HTMLElement} */
  const chip = (text, changes) =>
    span(
      "chip",
      span("clip", `Only ${text}`),
      button("×", `Not only ${text}`, () => navigate(changes)),
    );
  const hasTime = since !== null && until !== null;
  const times = hasTime ? [since, until] : stepSpan;
  /** @type {(times: number[]) => HTMLElement} */
  const toTimeline = ([start, end]) =>
    link(
      () => ({ view: "timeline", start, end, call: null, item: "" }),
      "Show in Timeline",
    );
  return [
    hasTime && chip(formatTimes(since, until), { since: null, until: null }),
    step !== null && chip(`step ${step}`, { step: null }),
    family && chip(`the family ${family}`, { family: "" }),
    operator && chip(operator, { operator: "" }),
    scope && chip(`the scope ${scope}`, { scope: "" }),
    times && toTimeline(times),
  ];
}
