/** The Code and Compute unit views: a timeline above the source and the instructions. */

import { ask } from "../api.js";
import { div } from "../dom.js";
import { Timeline } from "../timeline/timeline.js";
import { ListingPane } from "./listing.js";
import { SourcePane } from "./source.js";
import { waveTimeline } from "./view.js";

/** @import { Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/** In the Compute unit view, the timeline gets this many times the height of the code. */
const UNIT_TIMELINE_GROWTH = "1.4";

/**
 * Opens the code, below the timeline of the chosen wave.
 * @param {Status} status
 * @returns {View}
 */
export function codeView(status) {
  return codeBelow(waveTimeline(status), status);
}

/**
 * Opens the wave slots of the traced CU, above the code if the trace has any.
 * @param {Status} status
 * @returns {View}
 */
export function unitView(status) {
  const hasCode = status.trace?.has_code;
  const timeline = new Timeline(status, {
    load: (viewport) => ask("rows/unit", viewport),
    sizing: hasCode ? "share" : "fill",
  });
  timeline.element.style.flexGrow = UNIT_TIMELINE_GROWTH;
  if (!hasCode) {
    return { element: timeline.element, timeline };
  }
  return codeBelow(timeline, status);
}

/**
 * Puts the source and the instructions below a timeline. The source follows the chosen instruction.
 * @param {Timeline | undefined} timeline
 * @param {Status} status
 * @returns {View}
 */
function codeBelow(timeline, status) {
  const source = status.trace?.has_source ? new SourcePane(status) : undefined;
  const listing = new ListingPane(status, (stack) => source?.follow(stack));
  const panes = div("split", source?.element, listing.element);
  return {
    element: div("column", timeline?.element, panes),
    timeline,
    update: listing.update,
  };
}
