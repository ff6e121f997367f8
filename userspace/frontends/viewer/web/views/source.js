/**
 * The source beside the instructions.
 *
 * The pane follows the chosen instruction, until the user chooses a file or pins a line. A pin
 * highlights all the instructions of that line.
 */

import { ask, coalesce } from "../api.js";
import { costBar } from "../costs.js";
import { div, dropDown, fill, span } from "../dom.js";
import { fileName, formatCompact } from "../format.js";
import { VirtualList } from "../list.js";
import { costQuery, navigate, state } from "../state.js";

/** @import { SourceFrame, SourceLine, SourcePage, Status } from "../routes.js" */

export class SourcePane {
  #bar = div("bar");
  #list = new VirtualList(() => this.#update());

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
      span("figure", status.trace?.is_sampled ? "samples" : "cycles"),
      span("meter"),
    );
    this.element = div("column source", this.#bar, header, this.#list.element);
  }

  /**
   * Shows where the chosen instruction comes from.
   * @param {SourceFrame[]} stack
   */
  follow(stack) {
    this.#stack = stack;
    this.#update();
  }

  /** Asks for the lines that are on screen, and shows them. */
  #update = coalesce(async () => {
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
    if (key !== this.#revealedKey && page.chosen !== null) {
      this.#list.reveal(page.chosen);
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
   * Fills the bar with the list of files.
   * @param {SourcePage} page
   */
  #fillBar({ files, file, has_text }) {
    const choices = files.map((path, index) => ({
      value: index,
      text: fileName(path),
    }));
    const chooser = dropDown("Source", choices, file, (index) =>
      navigate({ file: Number(index), pin: null }),
    );
    const hint = "No text: give its folder with --source";
    fill(this.#bar, chooser, !has_text && span("faint clip grow", hint));
    this.#bar.title = files[file];
    this.#fileInBar = file;
  }

  /**
   * Makes the row of one line.
   * @param {SourceLine} line
   * @param {SourcePage} page
   */
  #row({ number, text, figures: cost, inclusive }, page) {
    const row = div(
      "line",
      span("address", String(number)),
      span("text", text),
    );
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
    row.onclick = () => togglePin(page.file, number);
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
