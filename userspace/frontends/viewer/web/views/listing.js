/** The list of instructions with their costs, and arrows to their loads and branch targets. */

import { ask, coalesce } from "../api.js";
import { costBar, costLegend, modeChooser, weight } from "../costs.js";
import { button, div, make, span, withTooltip } from "../dom.js";
import {
  MISSING,
  fileName,
  formatAddress,
  formatCompact,
  formatNumber,
} from "../format.js";
import { ROW_HEIGHT, VirtualList } from "../list.js";
import { STALL_COLOUR, cssColour } from "../palette.js";
import { costQuery, navigate, state } from "../state.js";

/** @import { Cost, Instruction, Listing, SourceFrame, Status } from "../routes.js" */

/**
 * An arrow, as the index of the line that it starts at and of the line that it points to.
 * @typedef {[number, number]} Arrow
 */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** Arrows start and end at this x coordinate, in the margin left of the addresses. */
const ARROW_TIP_X = 42;
const ARROW_HEAD = "m-5 -3.5 l5 3.5 l-5 3.5";

/** The arrows of waits run down the margin at this x coordinate. */
const WAIT_X = 29;

/** Branches run further left, in several columns so that they can be told apart. */
const FIRST_BRANCH_X = 22;
const BRANCH_SPACING = 4;
const BRANCH_COLUMNS = 5;

/** The width of the search box, in characters. */
const SEARCH_SIZE = 14;

export class ListingPane {
  #list = new VirtualList(() => this.update());
  #modeChooser;
  #onShown;

  /**
   * The chosen line when the list was last shown. It is undefined until the first time.
   * @type {number | null | undefined}
   */
  #previousLine;

  /**
   * Makes the pane.
   * @param {Status} status
   * @param {(stack: SourceFrame[]) => void} onShown Is called after each update, with the chosen
   *   instruction's places in the source.
   */
  constructor(status, onShown) {
    this.#modeChooser = modeChooser(status);
    this.#onShown = onShown;
    const bar = div(
      "bar",
      this.#modeChooser.element,
      button("←", "Back", () => history.back()),
      button("→", "Forward", () => history.forward()),
      ...searchBox(),
      span("grow"),
      costLegend(status),
    );
    const header = headerRow(status);
    this.element = div("column isa", bar, header, this.#list.element);
  }

  /** Asks for the instructions that are on screen, and shows them. */
  update = coalesce(async () => {
    const line = state.line;
    const listing = await ask("code", {
      ...costQuery(),
      ...this.#list.page(),
      line,
      file: state.file,
      source_line: state.pin,
    });
    const rows = listing.rows.map((instruction, offset) =>
      instructionRow(instruction, listing.first + offset, listing.largest),
    );
    this.#list.show(listing.total, listing.first, rows, arrows(listing));
    this.#scrollToChoice(line, listing.costliest);
    this.#modeChooser.update();
    this.#onShown(listing.chosen?.stack ?? []);
  });

  /**
   * Scrolls to the chosen line when it has changed. A list that opens without a chosen line starts
   * at the costliest.
   * @param {number | null} line
   * @param {number | null} costliest
   */
  #scrollToChoice(line, costliest) {
    if (line === this.#previousLine) {
      return;
    }
    const isFirstTime = this.#previousLine === undefined;
    this.#previousLine = line;
    const target = isFirstTime ? (line ?? costliest) : line;
    if (target !== null && this.#list.reveal(target)) {
      this.update();
    }
  }
}

/** Makes the search box, and the text that counts its matches. Shift and Enter go backwards. */
function searchBox() {
  const input = make("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search the instructions",
    size: SEARCH_SIZE,
  });
  const result = span("faint");
  input.onkeydown = async (event) => {
    if (event.key !== "Enter" || !input.value.trim()) {
      return;
    }
    const found = await ask("find", {
      search: input.value,
      line: state.line,
      backwards: event.shiftKey,
    });
    if (found.at === null) {
      result.textContent = "none";
      return;
    }
    result.textContent = `${found.at + 1} of ${found.count}`;
    chooseLine(found.line);
  };
  return [input, result];
}

/**
 * Chooses an instruction, and lets the source follow it.
 * @param {number | null} line
 */
function chooseLine(line) {
  navigate({ line, file: null, pin: null });
}

/**
 * Makes the row of column labels.
 * @param {Status} status
 */
function headerRow(status) {
  const figures = status.trace?.is_sampled
    ? [span("figure narrow", "samples")]
    : [
        span("figure narrow", "hits"),
        span("figure", "latency"),
        span("figure", "stall"),
        span("figure narrow", "idle"),
        span("figure narrow", "hidden"),
      ];
  return div(
    "line head",
    span("address", "address"),
    span("text"),
    ...figures,
    span("meter"),
  );
}

/**
 * Makes the row of one instruction.
 * @param {Instruction} instruction
 * @param {number} index The instruction's index in the listing. Line 0 has no address.
 * @param {number} largest The weight that would fill the row's bar.
 */
function instructionRow(instruction, index, largest) {
  const { vaddr, text, figures: cost } = instruction;
  const address = index > 0 && vaddr !== null ? formatAddress(vaddr) : "";
  const row = div("line", span("address", address), span("text", text));
  if (cost.hits > 0) {
    row.append(...costCells(cost), costBar(cost, largest));
  }
  row.classList.toggle("chosen", index === state.line);
  row.classList.toggle("pinned", instruction.pinned);
  row.classList.toggle("starts", instruction.starts !== null);
  row.classList.toggle("cold", cost.hits === 0);
  row.onclick = () => chooseLine(index);
  return withTooltip(row, describe(instruction));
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
    span("figure narrow", formatCompact(cost.idle)),
    span("figure narrow", hiddenShare(cost)),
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

/**
 * Lists every figure of a cost in full. Of PC samples, only the states that occurred are listed.
 * @param {Cost} cost
 */
function exactFigures({ hits, latency, stall, idle, hidden, samples }) {
  let figures = Object.entries({ hits, latency, stall, idle, hidden });
  if (samples) {
    const counts = Object.entries({ samples: hits, ...samples });
    figures = counts.filter(([, count]) => count > 0);
  }
  return figures
    .map(([name, value]) => `${name} ${formatNumber(value)}`)
    .join(" · ");
}

/**
 * Draws the arrows of branches and waits. The shortest branches run nearest to the code.
 * @param {Listing} listing
 */
function arrows({ branches, waits }) {
  const picture = document.createElementNS(SVG_NAMESPACE, "svg");
  const byLength = branches.toSorted((a, b) => arrowLength(a) - arrowLength(b));
  for (const [rank, branch] of byLength.entries()) {
    const x = FIRST_BRANCH_X - BRANCH_SPACING * (rank % BRANCH_COLUMNS);
    const colour = branch.includes(state.line ?? 0) ? "accent" : "faint";
    picture.append(arrowPath("branch", branch, x, colour));
  }
  for (const wait of waits) {
    picture.append(arrowPath("wait", wait, WAIT_X, STALL_COLOUR));
  }
  return picture;
}

/**
 * Returns how many lines an arrow spans.
 * @param {Arrow} arrow
 */
function arrowLength([from, to]) {
  return Math.abs(from - to);
}

/**
 * Draws an arrow that goes left from one line, along the margin, and back in at another line.
 * @param {string} className
 * @param {Arrow} arrow
 * @param {number} x Where the arrow runs along the margin.
 * @param {string} colour
 */
function arrowPath(className, [from, to], x, colour) {
  const fromY = (from + 0.5) * ROW_HEIGHT;
  const toY = (to + 0.5) * ROW_HEIGHT;
  const shaft = `M${ARROW_TIP_X} ${fromY} H${x} V${toY} H${ARROW_TIP_X}`;
  const path = document.createElementNS(SVG_NAMESPACE, "path");
  path.setAttribute("d", `${shaft} ${ARROW_HEAD}`);
  path.setAttribute("class", className);
  path.style.stroke = cssColour(colour);
  return path;
}
