/** What the page shows while the server reads a capture or a run. */

import { ask, pause } from "../api.js";
import { div, fill, make } from "../dom.js";
import { formatNumber } from "../format.js";
import { TimeAxis } from "../timeline/axis.js";
import { Timeline } from "../timeline/timeline.js";
import { describeSpan } from "../timeline/waves.js";

/** @import { Status } from "../routes.js" */
/** @import { View } from "./view.js" */

/** The server is asked for its progress this often. */
const PROGRESS_INTERVAL_MS = 50;

/**
 * Returns what the run has, once the server has read it. Until then there is a progress bar, and of
 * a large thread trace also the beginning.
 * @param {(view: View) => void} show Puts a view on the page.
 * @returns {Promise<Status>}
 */
export async function waitForStatus(show) {
  const text = make("p");
  const bar = make("progress");
  const progress = div("loading", text, bar);
  /** @type {View | undefined} */
  let view;
  let answer = await ask("status", { brief: true });
  while ("progress" in answer) {
    const { name, preview } = answer;
    bar.value = answer.progress;
    if (!view) {
      fill(text, `Reading ${name}`);
      view = { element: progress };
      show(view);
    }
    if (preview && !view.timeline) {
      const cycles = formatNumber(preview[1]);
      text.append(`. Meanwhile, these are only its first ${cycles} cycles. `);
      if (answer.is_preview_simulated) {
        text.append(make("mark", {}, "simulated"));
      }
      view = previewView(progress, preview);
      show(view);
    }
    await pause(PROGRESS_INTERVAL_MS);
    answer = await ask("status", { brief: true });
  }
  return answer;
}

/**
 * Makes the view of a run's beginning, below its progress bar.
 * @param {HTMLElement} progress
 * @param {[number, number]} cycles
 * @returns {View}
 */
function previewView(progress, cycles) {
  const timeline = new Timeline({
    axis: new TimeAxis("cycles", cycles),
    load: (viewport) => ask("rows/preview", viewport),
    inputs: () => [],
    actions: { describe: describeSpan },
    sizing: "fill",
  });
  return { element: div("column", progress, timeline.element), timeline };
}
