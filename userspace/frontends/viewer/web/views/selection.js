/** The pane below a recording's timeline, about the selected item or range of time. */

import { ask, whenChanged } from "../api.js";
import { button, div, fill, make, note, span } from "../dom.js";
import { FORGET_KERNEL } from "../fields.js";
import { formatDuration, formatTimes } from "../format.js";
import { link } from "../links.js";
import { Pane } from "../panes.js";
import { correct, partQuery, selectedItem, state } from "../state.js";
import { tableSection } from "../table.js";
import { revealing } from "../timeline/items.js";
import { callLinks, itemFacts } from "./item.js";

/** @import { Child } from "../dom.js" */
/** @import { Item, ItemDetails } from "../routes.js" */
/** @import { Timeline } from "../timeline/timeline.js" */

const HINT =
  "Click a kernel, a call or a step to see what it is, or drag over a time to see its kernels " +
  "and metrics. The key ? lists the keys.";

const IN_KERNELS = { view: "kernels", by: "kernel", filter: "", item: "" };

export class SelectionPane {
  #content = div("content");
  #pane = new Pane(
    { name: "selection", title: "Selection", side: "bottom", percent: 32 },
    this.#content,
  );
  element = this.#pane.element;

  #timeline;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.#timeline = timeline;
  }

  /** Brings the pane in line with the state. While nothing is selected, it is only one line. */
  update() {
    const isEmpty = !selectedItem() && !hasRange();
    this.element.classList.toggle("empty", isEmpty);
    this.#pane.update();
    if (this.#pane.isOpen()) {
      this.#updateContent();
    }
  }

  #updateContent = whenChanged(
    () => [selectedItem(), partQuery()],
    async () => {
      const item = selectedItem();
      if (item) {
        await this.#showItem(item);
      } else if (hasRange()) {
        this.#showTitle(rangeTitle(), toKernels());
        fill(this.#content, ...(await rangeSections()));
      } else {
        fill(this.#pane.controls, span("faint clip", HINT));
        fill(this.#content);
      }
    },
    this.#content,
  );

  /** @param {Item} item */
  async #showItem(item) {
    const details = await ask("item", { item });
    if (!details) {
      fill(this.#pane.controls);
      fill(this.#content, note("The capture has no such item."));
      return;
    }
    const { title, name, launched } = details;
    const isCall = item.kind === "dispatch";
    const isStep = item.kind === "step";
    const links = isCall ? linksOfCall(details) : [isStep && toKernels()];
    this.#showTitle(title, ...links);
    this.#reveal(details);
    fill(
      this.#content,
      make("p", { className: "mono whole-name" }, name),
      itemFacts(details),
      launched && tableSection(launched),
      ...(isStep ? await rangeSections() : []),
    );
  }

  /**
   * Moves the timeline to an item that a link has selected outside it.
   * @param {ItemDetails} details
   */
  #reveal({ span: times }) {
    const { axis } = this.#timeline;
    const { from, to } = axis.range();
    if (times && (times[1] < from || times[0] > to)) {
      correct(revealing(axis, times));
    }
  }

  /**
   * @param {string} title
   * @param {...Child} links
   */
  #showTitle(title, ...links) {
    const zoom = () => this.#timeline.zoomToSelection();
    fill(
      this.#pane.controls,
      span("what", title),
      span("links", ...links),
      button("Zoom to it", "Zoom to the selection", zoom),
    );
  }
}

/** Returns whether a step or a range of time is selected. */
function hasRange() {
  return state.step !== null || (state.since !== null && state.until !== null);
}

/** Names the selected step or range. */
function rangeTitle() {
  const { since, until, step } = state;
  if (since === null || until === null) {
    return `Step ${step}`;
  }
  return `${formatTimes(since, until)}, which is ${formatDuration(until - since)}`;
}

/** Makes the link to the table of the selection's kernels. */
function toKernels() {
  return link(() => ({ ...IN_KERNELS, ...FORGET_KERNEL }), "Open in Kernels");
}

/**
 * Makes the links of a kernel's call.
 * @param {ItemDetails} details
 */
function linksOfCall(details) {
  const kernel = details.name;
  return [
    link(() => ({ ...IN_KERNELS, kernel }), "Its panels"),
    link(() => ({ search: kernel }), "Mark all its calls"),
    callLinks(details),
  ];
}

/** Asks for the kernels and the metrics of the selected time, and makes their tables. */
async function rangeSections() {
  const part = partQuery();
  const { kernels, metrics, breakdown } = await ask("range", part);
  const group = part.family || part.operator || part.scope;
  const rule =
    kernels.rows.length === 0
      ? "No kernel starts in this time."
      : "A kernel counts, with all of its time, if it starts in the selection.";
  const tables = [kernels, metrics, breakdown];
  const filled = tables.filter(({ rows }) => rows.length > 0);
  return [
    group && note(`These are only the kernels of ${group}.`),
    div("sections", ...filled.map((table) => tableSection(table))),
    part.step === null && note(rule),
  ];
}
