/** The Code and Compute unit views: a timeline above the source and the instructions. */

import { ask } from "../api.js";
import { div } from "../dom.js";
import { Pane } from "../panes.js";
import { state } from "../state.js";
import { traceTimeline, waveTimeline } from "../timeline/waves.js";
import { Inspector } from "./inspector.js";
import { ListingPane } from "./listing.js";
import { SourcePane } from "./source.js";

/** @import { Instruction, Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/** In a window at least this wide, the inspector stands beside the code, and not below it. */
const MIN_WIDTH_FOR_THREE_COLUMNS = 1600;

/**
 * Opens the code, below the timeline of the chosen wave.
 * @param {Status} status
 * @returns {View}
 */
export function codeView(status) {
  const isWide = innerWidth >= MIN_WIDTH_FOR_THREE_COLUMNS;
  const inspector = new Inspector(isWide ? "right" : "bottom");
  const code = codePanes(status, (chosen) => inspector.show(chosen));
  const timeline = waveTimeline(status);
  const lower = div(
    isWide ? "split" : "column",
    code.element,
    inspector.element,
  );
  return {
    element: div("column", timeline?.element, lower),
    timeline,
    firstLine: code.firstLine,
    update() {
      code.update();
      inspector.update();
    },
  };
}

/**
 * Opens the wave slots of the chosen CU, above the code if the trace has any.
 * @param {Status} status
 * @returns {View}
 */
export function unitView(status) {
  const timeline = traceTimeline(status, {
    load: (viewport) =>
      ask("rows/unit", { ...viewport, se: state.se, cu: state.cu }),
    sizing: status.trace?.has_code ? "share" : "fill",
  });
  if (!status.trace?.has_code) {
    return { element: timeline.element, timeline };
  }
  const code = codePanes(status);
  const pane = new Pane(
    { name: "code", title: "Code", side: "bottom", percent: 40 },
    code.element,
  );
  return {
    element: div("column", timeline.element, pane.element),
    timeline,
    firstLine: code.firstLine,
    update() {
      pane.update();
      if (pane.isOpen()) {
        code.update();
      }
    },
  };
}

/**
 * Makes the source beside the instructions. The source follows the chosen instruction.
 * @param {Status} status
 * @param {(chosen: Instruction | null) => void} [onShown] Gets that instruction after each update.
 */
function codePanes(status, onShown) {
  const source = status.trace?.has_source ? new SourcePane(status) : undefined;
  const listing = new ListingPane(status, (chosen) => {
    source?.follow(chosen?.stack ?? []);
    onShown?.(chosen);
  });
  return {
    element: div("split", source?.element, listing.element),
    firstLine: () => listing.costliest,
    update() {
      listing.update();
      source?.update();
    },
  };
}
