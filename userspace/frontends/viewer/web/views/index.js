/** The list of views, and which of them a capture has data for. */

import { codeView, unitView } from "./code.js";
import { compareView } from "./compare.js";
import { countersView } from "./counters.js";
import { flameView } from "./flame.js";
import { hotspotsView } from "./hotspots.js";
import { kernelsView } from "./kernels.js";
import { recordingView } from "./recording.js";
import { summaryView } from "./summary.js";
import { globalView, pipesView } from "./trace.js";

/** @import { State } from "../fields.js" */
/** @import { Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/**
 * One of the page's tabs.
 * @typedef {object} ViewKind
 * @property {string} name What the URL calls the view.
 * @property {string} title The text of its tab.
 * @property {(status: Status) => boolean | undefined} hasData Whether a capture gets the tab.
 * @property {(status: Status) => View} open
 * @property {boolean} isOfTrace Whether the view has the controls of a wave and a range of cycles.
 */

/**
 * The views in the order of their tabs. Every capture has the first, which is the fallback.
 * @type {ViewKind[]}
 */
const VIEWS = [
  {
    name: "summary",
    title: "Summary",
    hasData: () => true,
    open: summaryView,
    isOfTrace: false,
  },
  {
    name: "timeline",
    title: "Timeline",
    hasData: (status) => status.timeline !== null,
    open: recordingView,
    isOfTrace: false,
  },
  {
    name: "kernels",
    title: "Kernels",
    hasData: (status) => status.has_kernels,
    open: kernelsView,
    isOfTrace: false,
  },
  {
    name: "code",
    title: "Code",
    hasData: (status) => status.trace?.has_code,
    open: codeView,
    isOfTrace: true,
  },
  {
    name: "unit",
    title: "Compute unit",
    hasData: (status) => status.trace?.has_waves,
    open: unitView,
    isOfTrace: true,
  },
  {
    name: "pipes",
    title: "Utilisation",
    hasData: (status) => status.trace?.has_waves,
    open: pipesView,
    isOfTrace: true,
  },
  {
    name: "global",
    title: "Global",
    hasData: (status) => status.trace?.has_lifetimes,
    open: globalView,
    isOfTrace: true,
  },
  {
    name: "hotspots",
    title: "Hotspots",
    hasData: (status) => status.trace?.has_code,
    open: hotspotsView,
    isOfTrace: true,
  },
  {
    name: "flame",
    title: "Flame graph",
    hasData: (status) => status.trace?.has_code,
    open: flameView,
    isOfTrace: true,
  },
  {
    name: "counters",
    title: "Counters",
    hasData: (status) => status.trace?.has_counters,
    open: countersView,
    isOfTrace: true,
  },
  {
    name: "compare",
    title: "Compare",
    hasData: (status) => status.captures.length > 1,
    open: compareView,
    isOfTrace: false,
  },
];

/**
 * Returns the views that a capture has data for.
 * @param {Status} status
 */
export function viewsFor(status) {
  return VIEWS.filter(({ hasData }) => hasData(status));
}

/**
 * Returns whether the view with a name shows a thread trace.
 * @param {string} name
 */
export function isViewOfTrace(name) {
  return VIEWS.some((view) => view.name === name && view.isOfTrace);
}

/**
 * Returns the changes that open a view by its tab. All that is chosen stays chosen.
 * @param {ViewKind} view
 * @returns {Partial<State>}
 */
export function opening({ name }) {
  return { view: name, finding: null, section: "" };
}
