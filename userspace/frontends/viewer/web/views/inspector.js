/** The pane beside the code: the chosen instruction, its waits, and the stalls by class. */

import { ask, whenChanged } from "../api.js";
import { stackedBar } from "../bars.js";
import { exactFigures } from "../costs.js";
import { div, fill, heading, make, note, span } from "../dom.js";
import {
  counted,
  fileName,
  formatAddress,
  formatNumber,
  formatPercent,
} from "../format.js";
import { link, linkTo } from "../links.js";
import { Pane } from "../panes.js";
import { costQuery, state } from "../state.js";
import { tableElement } from "../table.js";
import { blamed, loadWaits, stallPercent } from "./waits.js";

/** @import { Instruction, Partner, SourceFrame } from "../routes.js" */

/** The share of the width or of the height that the pane takes at first. */
const PERCENTS = { right: 25, bottom: 34 };

const HINT = "Click an instruction, or press J, to see what it waited for.";

export class Inspector {
  #instruction = div("instruction");
  #waits = div("waits");
  #classes = make("section", { className: "classes" });
  #pane;

  /** Tells whether the chosen instruction's figures are up to date. */
  #instructionKey = "";

  /** @param {"right" | "bottom"} side */
  constructor(side) {
    const chosen = make("section", {}, this.#instruction, this.#waits);
    this.#pane = new Pane(
      { name: "inspector", title: "Stalls", side, percent: PERCENTS[side] },
      div("content sections", chosen, this.#classes),
    );
    this.element = this.#pane.element;
  }

  /** Brings the pane in line with the state. */
  update() {
    this.#pane.update();
    if (this.#pane.isOpen()) {
      this.#updateWaits();
      this.#updateClasses();
    }
  }

  /**
   * Shows the figures of the chosen instruction, and its places in the source.
   * @param {Instruction | null} chosen
   */
  show(chosen) {
    const key = JSON.stringify([chosen]);
    if (key === this.#instructionKey) {
      return;
    }
    this.#instructionKey = key;
    if (!chosen) {
      fill(this.#pane.controls);
      fill(this.#instruction, note(HINT));
      return;
    }
    const { vaddr, text, figures, stack } = chosen;
    const address = vaddr === null ? "" : `${formatAddress(vaddr)} `;
    const places = stack.flatMap((frame) => [
      ", inlined into ",
      sourceLink(frame),
    ]);
    const cost =
      figures.hits > 0 ? exactFigures(figures) : "It did not run here";
    const origin = stack.length > 0 ? [" · from ", ...places.slice(1)] : [];
    fill(this.#pane.controls, span("mono clip", address, text));
    fill(this.#instruction, note(cost, ...origin));
  }

  #updateWaits = whenChanged(
    () => [state.line],
    async () => {
      const { awaited, waits } = await loadWaits();
      fill(
        this.#waits,
        ...partnerList("It waited for", awaited, "other instruction"),
        ...partnerList("These waited for it", waits, "other wait"),
      );
    },
    this.#waits,
  );

  #updateClasses = whenChanged(
    () => [costQuery(), state.wave, state.class],
    async () => {
      const { bar, table } = await ask("classes", costQuery());
      const chosen = table.links.findIndex(
        (to) => to?.kind === "class" && to.name === state.class,
      );
      fill(
        this.#classes,
        heading(table.title),
        stackedBar(bar),
        tableElement(table, { chosen }),
        chosen >= 0 &&
          note(
            "The listing marks this class. ",
            link(() => ({ class: "" }), "Mark none"),
          ),
      );
    },
  );
}

/**
 * Makes the link that pins one of an instruction's places in the source.
 * @param {SourceFrame} frame
 */
function sourceLink({ file, path, line }) {
  return link(() => ({ file, pin: line }), `${fileName(path)}:${line}`);
}

/**
 * Lists the instructions that a stall is blamed on, and folds away those that bear none of it.
 * @param {string} title
 * @param {Partner[]} partners
 * @param {string} noun What one of the rest is called.
 */
function partnerList(title, partners, noun) {
  if (partners.length === 0) {
    return [];
  }
  const main = blamed(partners);
  const rest = partners.filter((partner) => !main.includes(partner));
  /** @type {(partner: Partner) => HTMLElement} */
  const entry = (partner) => partnerEntry(partner, partners);
  const label = `${counted(rest.length, noun)}, with none of the stall`;
  return [
    heading(`${title}, in all waves of the whole run`),
    ...main.map(entry),
    rest.length > 0 &&
      make("details", {}, make("summary", {}, label), ...rest.map(entry)),
  ];
}

/**
 * Makes the link to one such instruction, with its share of the stall.
 * @param {Partner} partner
 * @param {Partner[]} partners
 */
function partnerEntry(partner, partners) {
  const { line, vaddr, text, stall, count, mean_lead: lead } = partner;
  const percent = stallPercent(partner, partners);
  const share = percent ? ` (${formatPercent(percent)})` : "";
  const destination = linkTo(
    { kind: "instruction", run: null, line },
    `${formatAddress(vaddr)} ${text}`,
  );
  const figures =
    `${formatNumber(stall)} cycles of stall${share} in ${counted(count, "wait")}; ` +
    `the wait begins ${formatNumber(lead)} cycles after the issue.`;
  return div("partner", div("mono clip", destination), div("faint", figures));
}
