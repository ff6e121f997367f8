/**
 * The source beside the instructions.
 *
 * The pane follows the chosen instruction, until the user chooses a file or pins a line. A pin
 * highlights all the instructions of that line.
 */

import { ask, coalesce, whileBusy } from "../api.js";
import { costBar } from "../costs.js";
import { div, dropDown, fill, make, note, span } from "../dom.js";
import { fileName, formatCompact } from "../format.js";
import { VirtualList } from "../list.js";
import { Pane } from "../panes.js";
import { costQuery, navigate, state } from "../state.js";

/** @import { SourceFrame, SourceLine, SourcePage, Status } from "../routes.js" */

/** The share of the width that the pane takes at first, with the text of the source and without. */
const PERCENT_WITH_TEXT = 34;
const PERCENT_WITHOUT_TEXT = 20;

const NO_TEXT = "To see the text, give its folder with";

export class SourcePane {
  #list = new VirtualList(() => this.#updateRows());
  #notes = div("");
  #pane;

  /**
   * The chosen instruction's places in the source, innermost first.
   * @type {SourceFrame[]}
   */
  #stack = [];

  /** The index of the file that the bar names. */
  #fileInBar = -1;

  /** The file and line that were last scrolled to. After that, the user may scroll away. */
  #revealedKey = "";

  /**
   * Makes the pane.
   * @param {Status} status
   */
  constructor(status) {
    const header = div(
      "line head",
      span("address", "line"),
      span("text"),
      span("figure narrow", status.trace?.is_sampled ? "samples" : "cycles"),
      span("meter"),
    );
    const hasText = status.trace?.has_source_text;
    const percent = hasText ? PERCENT_WITH_TEXT : PERCENT_WITHOUT_TEXT;
    this.#pane = new Pane(
      {
        name: hasText ? "source" : "lines",
        title: "Source",
        side: "left",
        percent,
      },
      div("column source", this.#notes, header, this.#list.element),
    );
    this.element = this.#pane.element;
  }

  /** Brings the pane in line with the state. */
  update() {
    this.#pane.update();
    this.#updateRows();
  }

  /**
   * Shows where the chosen instruction comes from.
   * @param {SourceFrame[]} stack
   */
  follow(stack) {
    if (JSON.stringify(stack) !== JSON.stringify(this.#stack)) {
      this.#stack = stack;
      this.#updateRows();
    }
  }

  /** Asks for the lines that are on screen, and shows them. */
  #updateRows = coalesce(async () => {
    if (!this.#pane.isOpen()) {
      return;
    }
    const frame = this.#frameToShow();
    const wantedLine = state.pin ?? frame?.line;
    const page = await ask("source", {
      ...costQuery(),
      ...this.#list.page(),
      file: state.file ?? frame?.file,
      source_line: wantedLine,
    });
    const rows = page.rows.map((line) => this.#row(line, page));
    this.#list.show(page.total, page.first, rows);
    if (page.file !== this.#fileInBar) {
      this.#fillBar(page);
    }
    const key = `${page.file} ${wantedLine}`;
    const position = page.chosen ?? page.costliest;
    if (key !== this.#revealedKey && position !== null) {
      if (this.#list.reveal(position)) {
        this.#updateRows();
      }
    }
    this.#revealedKey = key;
  });

  /** Returns the chosen instruction's innermost place, in the user's file if one is chosen. */
  #frameToShow() {
    if (state.file === null) {
      return this.#stack.at(0);
    }
    return this.#stack.find(({ file }) => file === state.file);
  }

  /**
   * Fills the title bar with the list of files.
   * @param {SourcePage} page
   */
  #fillBar({ files, file, has_text }) {
    const choices = files.map((path, index) => ({
      value: index,
      text: fileName(path),
    }));
    const chooser = dropDown("File", choices, file, (index) =>
      navigate({ file: Number(index), pin: null }),
    );
    chooser.title = files[file];
    fill(this.#pane.controls, chooser);
    // The pane's title says what the list is, and there is little room.
    chooser.firstChild?.remove();
    fill(
      this.#notes,
      !has_text && note(NO_TEXT, " ", make("code", {}, "--source")),
    );
    this.#fileInBar = file;
  }

  /**
   * Makes the row of one line.
   * @param {SourceLine} line
   * @param {SourcePage} page
   */
  #row({ number, text, figures: cost, inclusive }, page) {
    // The number of a line that has a cost is a button, which the keyboard can reach.
    const label = make(cost ? "button" : "span", { className: "address" });
    label.append(String(number));
    const row = div("line", label, span("text", text));
    if (cost) {
      row.append(
        span("figure narrow", formatCompact(inclusive)),
        costBar(cost, page.largest, inclusive ?? 0),
      );
    }
    const isPinned = state.pin === number;
    const isInStack = this.#stack.some(
      (frame) => frame.file === page.file && frame.line === number,
    );
    row.classList.toggle("pinned", isPinned);
    row.classList.toggle("chosen", isInStack && !isPinned);
    row.classList.toggle("cold", !cost);
    row.onclick = () => whileBusy(() => togglePin(page.file, number));
    return row;
  }
}

/**
 * Pins a line of source and chooses its costliest instruction, or takes the pin off that line.
 * @param {number} file
 * @param {number} number
 */
async function togglePin(file, number) {
  if (state.file === file && state.pin === number) {
    navigate({ pin: null });
    return;
  }
  const found = await ask("find", { file, source_line: number });
  navigate({ file, pin: number, line: found.line ?? state.line });
}
