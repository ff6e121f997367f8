/** The Utilisation and Global views, each of which is one timeline of a thread trace. */

import { ask } from "../api.js";
import { state } from "../state.js";
import { traceTimeline } from "../timeline/waves.js";

/** @import { Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/**
 * Opens the view of how busy each pipe of the traced CU was.
 * @param {Status} status
 * @returns {View}
 */
export function pipesView(status) {
  const timeline = traceTimeline(status, {
    load: (viewport) => ask("rows/pipes", viewport),
    sizing: "fill",
  });
  return { element: timeline.element, timeline };
}

/**
 * Opens the view of the waves on all CUs.
 * @param {Status} status
 * @returns {View}
 */
export function globalView(status) {
  const timeline = traceTimeline(status, {
    load: (viewport) =>
      ask("rows/global", { ...viewport, se: state.se, cu: state.cu }),
    sizing: "fill",
  });
  return { element: timeline.element, timeline };
}
