/** The list of instructions with their costs, and arrows to their loads and branch targets. */

import { ask, coalesce, stepper, whenChanged } from "../api.js";
import {
  costBar,
  costLegend,
  exactFigures,
  modeChooser,
  weight,
} from "../costs.js";
import { div, fill, make, note, searchBox, span } from "../dom.js";
import { followedFinding } from "../findings.js";
import {
  MISSING,
  counted,
  describeMatch,
  fileName,
  formatAddress,
  formatCompact,
} from "../format.js";
import { link } from "../links.js";
import { VirtualList } from "../list.js";
import {
  adjust,
  correct,
  costQuery,
  navigate,
  showingCycles,
  state,
} from "../state.js";
import { withTooltip } from "../tooltip.js";
import { arrows } from "./arrows.js";
import { blamed, loadWaits, stallPercent } from "./waits.js";

/** @import { Cost, Instruction, Listing, Status, Waits } from "../routes.js" */

/**
 * What the listing marks: the instructions that the chosen one depends on, and the addresses that a
 * finding cites.
 * @typedef {{waits: Waits, cited: number[]}} Marks
 */

/** A search for a whole address goes to its instruction at once. */
const WHOLE_ADDRESS = /^0x[0-9a-f]+$/i;

const NARROW_NOTE = "(a wider pane adds idle and hidden)";

export class ListingPane {
  /**
   * The line that the list starts at while none is chosen.
   * @type {number | null}
   */
  costliest = null;

  #list = new VirtualList(() => this.#updateRows());
  #notes = div("");
  #search = searchControls();
  #modeChooser;
  #onShown;

  /** The chosen line and class when the list was last scrolled to them. */
  #revealedKey = "";
  #notesKey = "";

  /**
   * Makes the pane.
   * @param {Status} status
   * @param {(chosen: Instruction | null) => void} onShown Is called after each update.
   */
  constructor(status, onShown) {
    this.#modeChooser = modeChooser(status);
    this.#onShown = onShown;
    const bar = div(
      "bar",
      this.#modeChooser.element,
      this.#search.element,
      span("grow"),
      costLegend(status),
    );
    const header = headerRow(status);
    const list = this.#list.element;
    this.element = div("column isa", bar, this.#notes, header, list);
  }

  /** Brings the pane in line with the state. */
  update() {
    this.#modeChooser.update();
    this.#search.update();
    this.#updateRows();
  }

  /** Asks for the instructions that are on screen, and shows them. */
  #updateRows = coalesce(async () => {
    const { line, class: markedClass } = state;
    const [listing, waits, finding] = await Promise.all([
      ask("code", {
        ...costQuery(),
        ...this.#list.page(),
        line,
        class: markedClass,
        file: state.file,
        source_line: state.pin,
      }),
      loadWaits(),
      followedFinding(),
    ]);
    const marks = { waits, cited: finding?.addresses ?? [] };
    const rows = listing.rows.map((instruction, offset) =>
      instructionRow(
        instruction,
        listing.first + offset,
        listing.largest,
        marks,
      ),
    );
    const overlay = arrows(listing.branches, waits);
    this.#list.show(listing.total, listing.first, rows, overlay);
    this.#showNotes(listing);
    this.costliest = listing.costliest;
    this.#scrollToChoice(`${line} ${markedClass}`, line ?? listing.costliest);
    this.#onShown(line === null ? null : listing.chosen);
  });

  /**
   * Scrolls to the chosen line, or else to the costliest, when the choice has changed. After that,
   * the user may scroll away.
   * @param {string} key
   * @param {number | null} target
   */
  #scrollToChoice(key, target) {
    if (key === this.#revealedKey) {
      return;
    }
    this.#revealedKey = key;
    if (target !== null && this.#list.reveal(target)) {
      this.#updateRows();
    }
  }

  /**
   * Says why there are no figures, and how many arrows are left out.
   * @param {Listing} listing
   */
  #showNotes({ largest, undrawn_branches: undrawn }) {
    const isEmpty = largest === 0 && state.from !== null;
    const subject = costQuery().one_wave ? "The chosen wave" : "The waves";
    const key = JSON.stringify([isEmpty && subject, undrawn]);
    if (key === this.#notesKey) {
      return;
    }
    this.#notesKey = key;
    const showAll = link(() => showingCycles(null, null), "Show all cycles");
    fill(
      this.#notes,
      isEmpty && note(`${subject} ran nothing in these cycles. `, showAll),
      undrawn > 0 &&
        note(`Not drawn here: ${counted(undrawn, "longer jump")}.`),
    );
  }
}

/** Makes the search box, and the text that counts its matches. Shift and Enter go backwards. */
function searchControls() {
  const result = span("faint matches");
  const step = stepper(async (steps) => {
    const { find: search, line } = state;
    const found = search.trim() && (await ask("find", { search, line, steps }));
    if (found && found.line !== null) {
      navigate({ line: found.line, file: null, pin: null });
    }
  });
  const box = searchBox("Search the code", (find) => adjust({ find }), step);
  const count = whenChanged(
    () => [state.find, state.line],
    async () => {
      const { find: search, line } = state;
      if (!search.trim()) {
        result.textContent = "";
        return;
      }
      const isLink = line === null && document.activeElement !== box.input;
      const steps = isLink && WHOLE_ADDRESS.test(search) ? 1 : 0;
      const found = await ask("find", { search, line, steps });
      result.textContent = describeMatch(found);
      if (steps > 0 && found.line !== null) {
        correct({ line: found.line });
      }
    },
  );
  return {
    element: span("group", box.input, result),
    update() {
      box.show(state.find);
      count();
    },
  };
}

/**
 * Makes the row of column labels.
 * @param {Status} status
 */
function headerRow(status) {
  const isSampled = status.trace?.is_sampled;
  const figures = isSampled
    ? [span("figure narrow", "samples")]
    : [
        span("figure narrow", "hits"),
        span("figure", "latency"),
        span("figure", "stall"),
        span("figure narrow extra", "idle"),
        span("figure narrow extra", "hidden"),
      ];
  return div(
    "line head",
    span("address", "address"),
    span("text", !isSampled && span("when-narrow", NARROW_NOTE)),
    ...figures,
    span("meter"),
  );
}

/**
 * Makes the row of one instruction.
 * @param {Instruction} instruction
 * @param {number} index The instruction's index in the listing. Line 0 has no address.
 * @param {number} largest The weight that would fill the row's bar.
 * @param {Marks} marks
 */
function instructionRow(instruction, index, largest, { waits, cited }) {
  const { vaddr, text, figures: cost } = instruction;
  const address = index > 0 && vaddr !== null ? formatAddress(vaddr) : "";
  const row = div("line", span("address", address), span("text", text));
  const blame = blameBadge(index, waits);
  if (blame) {
    row.append(blame);
  }
  if (cost.hits > 0) {
    row.append(...costCells(cost), costBar(cost, largest));
  }
  row.classList.toggle("chosen", index === state.line);
  row.classList.toggle("blamed", blame !== null);
  row.classList.toggle("cited", vaddr !== null && cited.includes(vaddr));
  const isInClass = cost.hits > 0 && instruction.stall_class === state.class;
  row.classList.toggle("pinned", instruction.pinned || isInClass);
  row.classList.toggle("starts", instruction.starts !== null);
  row.classList.toggle("cold", cost.hits === 0);
  // A pin stays for as long as the user chooses among its instructions.
  const release = instruction.pinned ? {} : { file: null, pin: null };
  row.onclick = () => navigate({ line: index, ...release });
  return withTooltip(row, describe(instruction));
}

/**
 * Makes the mark of an instruction that the chosen wait waited for, or returns null for any other.
 * @param {number} line
 * @param {Waits} waits
 */
function blameBadge(line, { awaited }) {
  const load = blamed(awaited).find((partner) => partner.line === line);
  if (!load) {
    return null;
  }
  const percent = stallPercent(load, awaited);
  const text =
    percent === null ? "awaited" : `${percent.toFixed(0)}% of the wait`;
  return make("mark", {}, text);
}

/**
 * Makes the cells that go under the labels of `headerRow`.
 * @param {Cost} cost
 */
function costCells(cost) {
  const hits = span("figure narrow", formatCompact(cost.hits));
  if (cost.samples) {
    return [hits];
  }
  return [
    hits,
    span("figure", formatCompact(cost.latency)),
    span("figure", formatCompact(cost.stall)),
    span("figure narrow extra", formatCompact(cost.idle)),
    span("figure narrow extra", hiddenShare(cost)),
  ];
}

/**
 * Formats the share of a cost that other work overlapped.
 * @param {Cost} cost
 */
function hiddenShare(cost) {
  if (cost.hidden === null) {
    return MISSING;
  }
  return `${Math.round((100 * cost.hidden) / (weight(cost) || 1))}%`;
}

/**
 * Returns an instruction's tooltip: its whole text, its exact figures and its inline stack.
 * @param {Instruction} instruction
 */
function describe({ starts, text, figures: cost, stack }) {
  const lines = [];
  if (starts) {
    lines.push(`Start of ${starts}`);
  }
  if (text) {
    lines.push(text);
  }
  if (cost.hits > 0) {
    lines.push(exactFigures(cost));
  }
  for (const [depth, frame] of stack.entries()) {
    const relation = depth > 0 ? "inlined into " : "";
    const caller = frame.function ? `${frame.function} at ` : "";
    lines.push(`${relation}${caller}${fileName(frame.path)}:${frame.line}`);
  }
  return lines.join("\n");
}
