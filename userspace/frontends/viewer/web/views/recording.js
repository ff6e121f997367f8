/** The Timeline view: what the host and the GPUs did, and the metrics and sensors meanwhile. */

import { ask, stepper, whenChanged } from "../api.js";
import { button, div, searchBox, span } from "../dom.js";
import { entriesOf } from "../fields.js";
import { describeMatch } from "../format.js";
import { adjust, chosenGpus, navigate, selectedItem, state } from "../state.js";
import {
  recordingTimeline,
  revealing,
  selectingPicked,
} from "../timeline/items.js";
import { Drafts } from "./drafts.js";
import { HeatPane } from "./heat.js";
import { plotChooser } from "./plots.js";
import { SelectionPane } from "./selection.js";
import { gpuChooser } from "./view.js";

/** @import { Match, Status } from "../routes.js" */
/** @import { TimeAxis } from "../timeline/axis.js" */
/** @import { View } from "./view.js" */

/**
 * Opens the view.
 * @param {Status} status
 * @returns {View}
 */
export function recordingView(status) {
  const drafts = new Drafts(() => {
    timeline.update();
    heat.update();
  });
  const timeline = recordingTimeline(status, {
    load: async (viewport) =>
      drafts.note(await ask("rows/recording", { ...viewport, ...rowQuery() })),
    inputs: () => [rowQuery(), drafts.revision],
    sizing: "fill",
  });
  drafts.axis = timeline.axis;

  const gpus = gpuChooser(status);
  const plots = plotChooser();
  const search = searchControls(timeline.axis);
  const heat = new HeatPane(status, timeline.axis, drafts);
  const selection = new SelectionPane(timeline);
  const bar = div(
    "bar",
    gpus.element,
    plots.element,
    search.element,
    span("grow"),
    drafts.label,
  );
  const rows = div("split", timeline.element, heat.element);
  return {
    element: div("column", bar, rows, selection.element),
    timeline,
    update() {
      for (const part of [gpus, plots, search, heat, selection]) {
        part.update();
      }
    },
  };
}

/** Returns the fields that tell the server which rows to draw, and what to mark in them. */
function rowQuery() {
  return {
    show: /** @type {const} */ ("metrics"),
    hide: entriesOf(state.hide),
    plot: entriesOf(state.plot),
    gpus: chosenGpus(),
    search: state.search,
    selected: selectedItem(),
    draft: true,
  };
}

/**
 * Makes the search box, the buttons that step through its matches, and the text that counts them.
 * @param {TimeAxis} axis
 */
function searchControls(axis) {
  const result = span("faint matches");
  /** @type {(steps: number) => Promise<Match>} */
  const askForMatch = (steps) =>
    ask("match", {
      search: state.search,
      gpus: chosenGpus(),
      selected: selectedItem(),
      time: axis.range().from,
      steps,
    });

  const step = stepper(async (steps) => {
    const { found } = await askForMatch(steps);
    if (found) {
      navigate({ ...selectingPicked(found), ...revealing(axis, found.span) });
    }
  });
  const box = searchBox("Search names", (search) => adjust({ search }), step);
  const count = whenChanged(
    () => [state.search, state.gpus, selectedItem()],
    async () => {
      const isBlank = !state.search.trim();
      result.textContent = isBlank ? "" : describeMatch(await askForMatch(0));
    },
  );
  return {
    element: span(
      "group",
      box.input,
      button("‹", "Previous match", () => step(-1)),
      button("›", "Next match", () => step(1)),
      result,
    ),
    update() {
      box.show(state.search);
      count();
    },
  };
}
