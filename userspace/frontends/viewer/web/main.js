/**
 * The page's entry point.
 *
 * Data flows one way. An input changes the state (`state.js`), and each change calls `update` here.
 * That opens the view which the state names, and has it ask the server for what it shows.
 */

import { ask, coalesce } from "./api.js";
import { TraceControls } from "./controls.js";
import { div, element, fill, hideTooltip, make } from "./dom.js";
import { showHeader } from "./header.js";
import { handleKey } from "./keys.js";
import { applyTheme, toggleTheme } from "./palette.js";
import { listen, state } from "./state.js";
import { viewsFor } from "./views/index.js";

/** @import { Status } from "./routes.js" */
/** @import { ViewKind } from "./views/index.js" */
/** @import { View } from "./views/view.js" */

/**
 * The capture and run that the page shows.
 * @typedef {object} LoadedRun
 * @property {string} key Tells whether the state still names this capture and run.
 * @property {Status} status
 * @property {ViewKind[]} views The views that it has data for.
 * @property {TraceControls} controls
 */

/** While the server reads a trace, it is asked for its progress this often. */
const PROGRESS_INTERVAL_MS = 50;

/** @type {LoadedRun | undefined} */
let loadedRun;

/** @type {{kind: ViewKind, view: View} | undefined} */
let opened;

/** Brings the whole page in line with the state. */
const update = coalesce(async () => {
  const key = `${state.capture} ${state.run}`;
  if (loadedRun?.key !== key) {
    const status = await waitForStatus();
    const controls = new TraceControls(status);
    loadedRun = { key, status, views: viewsFor(status), controls };
    opened = undefined;
  }
  const { views } = loadedRun;
  const kind = views.find(({ name }) => name === state.view) ?? views[0];
  if (opened?.kind !== kind) {
    opened = { kind, view: openView(loadedRun, kind) };
  }
  loadedRun.controls.update();
  opened.view.timeline?.update();
  opened.view.update?.();
});

/**
 * Shows a progress bar until the server has read the run, and then returns what the run has.
 * @returns {Promise<Status>}
 */
async function waitForStatus() {
  let answer = await ask("status");
  while ("progress" in answer) {
    const text = make("p", {}, `Reading ${answer.name}`);
    const bar = make("progress", { value: answer.progress });
    fill(element("main"), div("loading", text, bar));
    await new Promise((resolve) => {
      setTimeout(resolve, PROGRESS_INTERVAL_MS);
    });
    answer = await ask("status");
  }
  return answer;
}

/**
 * Makes a view, and puts it on the page with its header and controls.
 * @param {LoadedRun} run
 * @param {ViewKind} kind
 */
function openView({ status, views, controls }, kind) {
  const view = kind.open(status);
  const [, lastCycle] = status.trace?.span ?? [0, 0];
  const hasControls = kind.isOfTrace && lastCycle > 0;
  showHeader(status, views, kind, switchTheme);
  fill(element("#controls"), ...(hasControls ? controls.elements : []));
  fill(element("main"), view.element);
  hideTooltip();
  return view;
}

/** Switches between light and dark. The canvases have to be painted again for that. */
function switchTheme() {
  toggleTheme();
  update();
}

addEventListener("keydown", (event) => {
  handleKey(event, {
    views: loadedRun?.views ?? [],
    timeline: opened?.view.timeline,
    controls: loadedRun?.controls,
    switchTheme,
  });
});

// Every failure ends here, such as a request that the server refused. The next answer hides it.
addEventListener("unhandledrejection", ({ reason }) => {
  const banner = element("#error");
  banner.textContent = reason.message;
  banner.hidden = false;
});

matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  applyTheme();
  update();
};

applyTheme();
listen(update);
update();
