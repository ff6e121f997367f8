/** The details of the chosen kernel, or of one of its calls, in tabs. */

import { ask, shared, whenChanged } from "../api.js";
import { div, fill, heading, make, note, span } from "../dom.js";
import { FORGET_PART } from "../fields.js";
import { counted } from "../format.js";
import { link, showingAround } from "../links.js";
import { partQuery, state } from "../state.js";
import { tableSection } from "../table.js";
import { callsTab } from "./calls.js";
import { callLinks, itemFacts } from "./item.js";
import {
  countersTab,
  memoryTab,
  panelsTab,
  rooflineTab,
  solTab,
} from "./panels.js";

/** @import { Child } from "../dom.js" */
/** @import { ItemDetails, KernelAbout, Status } from "../routes.js" */

/**
 * The kernel that the pane is about.
 * @typedef {object} Subject
 * @property {string} name
 * @property {KernelAbout} about
 * @property {ItemDetails | null} call The chosen call, if there is one.
 */

/** @type {{name: string, title: string, content: (kernel: string) => Promise<Child[]>}[]} */
const TABS = [
  { name: "calls", title: "Calls", content: callsTab },
  { name: "sol", title: "Speed of light", content: solTab },
  { name: "roofline", title: "Roofline", content: rooflineTab },
  { name: "memory", title: "Memory chart", content: memoryTab },
  { name: "panels", title: "More panels", content: panelsTab },
  { name: "counters", title: "Counters", content: countersTab },
  { name: "code", title: "Occupancy and instructions", content: codeTab },
];

/** Returns the tab that the state names, or else the first. */
function openTab() {
  return TABS.find(({ name }) => name === state.tab) ?? TABS[0];
}

export class KernelPane {
  /** The kernel's name and its links, which go into the pane's title bar. */
  title = span("group grow");

  #call = div("call");
  #tabs = make("nav", { className: "tabs", ariaLabel: "Kernel" });
  #content = div("content");
  element = div("column", this.#call, this.#tabs, this.#content);

  #status;
  #onShown;

  /**
   * The kernel to show if the state names none. It is undefined until the table is there.
   * @type {string | undefined}
   */
  #firstKernel;

  /**
   * @param {Status} status
   * @param {(name: string) => void} onShown Gets the name of each kernel that is shown.
   */
  constructor(status, onShown) {
    this.#status = status;
    this.#onShown = onShown;
  }

  /**
   * Sets the kernel to show if the state names none.
   * @param {string} name
   */
  show(name) {
    this.#firstKernel = name;
    this.update();
  }

  /** Brings the pane in line with the state. */
  update() {
    if (this.#firstKernel !== undefined && state.by === "kernel") {
      this.#updateHead();
      this.#updateContent();
    }
  }

  /** Returns all that the subject depends on. */
  #subjectInputs() {
    return [state.kernel || this.#firstKernel, state.call, partQuery()];
  }

  /** @type {() => Promise<Subject>} */
  #loadSubject = shared(
    () => this.#subjectInputs(),
    async () => {
      const index = state.call;
      const part = partQuery();
      let name = state.kernel || (this.#firstKernel ?? "");
      let call = null;
      if (index !== null) {
        call = await ask("item", { item: { kind: "dispatch", index } });
        name = call?.name ?? name;
      }
      const about = await ask("kernel/about", { ...part, name });
      return { name: about.name ?? name, about, call };
    },
  );

  #updateHead = whenChanged(
    () => this.#subjectInputs(),
    async () => {
      const subject = await this.#loadSubject();
      const { name, call } = subject;
      const label = make("span", { className: "mono clip", title: name }, name);
      fill(this.title, label, this.#kernelLinks(subject));
      fill(this.#call, ...(call ? this.#callStrip(call, name) : []));
      if (state.call !== null && !call) {
        fill(this.#call, note("The capture has no such call."));
      }
      this.#onShown(name);
    },
    this.#call,
  );

  #updateContent = whenChanged(
    () => {
      const { tab, gpu, order, shortest, longest, finding } = state;
      const choices = [tab, gpu, order, shortest, longest, finding];
      return [this.#subjectInputs(), choices];
    },
    async () => {
      const tab = openTab();
      fill(this.#tabs, ...TABS.map(tabLink));
      const subject = await this.#loadSubject();
      const content = subject.name ? await tab.content(subject.name) : [];
      fill(this.#content, absenceNote(subject), ...content);
      const cited = this.#content.querySelector(".cited");
      cited?.scrollIntoView({ block: "center" });
    },
    this.#content,
  );

  /**
   * Makes the links to a kernel's calls on the timeline, and to its thread trace.
   * @param {Subject} subject
   */
  #kernelLinks({ name, about, call }) {
    const { first_traced: traced, traced_calls: tracedCount } = about;
    const isOnTimeline = this.#status.timeline !== null && about.calls > 0;
    const marking = { view: "timeline", search: name, kernel: name };
    return span(
      "links",
      isOnTimeline && link(() => marking, "Mark its calls in Timeline"),
      traced !== null &&
        !call?.trace &&
        link(
          () => ({ ...FORGET_PART, kernel: name, call: traced }),
          `Thread traces of ${counted(tracedCount, "call")}`,
        ),
    );
  }

  /**
   * Makes the facts and the links of the chosen call.
   * @param {ItemDetails} call
   * @param {string} kernel
   */
  #callStrip(call, kernel) {
    const times = call.span;
    /** @type {(span: [number, number]) => HTMLElement} */
    const toTimeline = (shown) =>
      link(
        () => ({ view: "timeline", ...FORGET_PART, ...showingAround(shown) }),
        "Show it in Timeline",
      );
    const links = span(
      "links",
      callLinks(call),
      times && toTimeline(times),
      link(() => ({ kernel, call: null }), "Back to the mean call"),
    );
    return [div("group", make("b", {}, call.title), links), itemFacts(call)];
  }
}

/** @param {(typeof TABS)[number]} tab */
function tabLink(tab) {
  const anchor = link(() => ({ tab: tab.name }), tab.title);
  anchor.ariaCurrent = tab === openTab() ? "true" : null;
  return anchor;
}

/**
 * Makes the remark on a kernel that did not run, or not in the chosen part.
 * @param {Subject} subject
 */
function absenceNote({ name, about }) {
  if (!name || about.calls > 0) {
    return null;
  }
  return note(
    about.name === null
      ? "No kernel of this name ran in this capture."
      : "The chosen part has no single calls of this kernel.",
  );
}

/**
 * Makes the tab of a kernel's occupancy and its disassembly.
 * @param {string} name
 */
async function codeTab(name) {
  const details = await ask("kernel/code", { ...partQuery(), name });
  const instructions = details.isa
    ? make("pre", { className: "listing", tabIndex: 0 }, details.isa)
    : note(`There are none, because ${details.no_isa}.`);
  return [
    div(
      "sections",
      ...details.tables.map((table) => tableSection(table)),
      make(
        "section",
        { className: "grow" },
        heading("Instructions"),
        instructions,
      ),
    ),
  ];
}
