/**
 * The page's entry point.
 *
 * Data flows one way. An input changes the state (`state.js`), and each change calls `update` here.
 * That opens the view which the state names, and has it ask the server for what it shows.
 */

import { coalesce, whenIdle } from "./api.js";
import { TraceControls } from "./controls.js";
import { element, fill } from "./dom.js";
import { updateFindingBanner } from "./findings.js";
import { showHeader } from "./header.js";
import { handleKey } from "./keys.js";
import { showNotice } from "./notice.js";
import { applyTheme, toggleTheme } from "./palette.js";
import { correct, listen, state } from "./state.js";
import { mendState, setStatus } from "./status.js";
import { untilAtRest } from "./timeline/axis.js";
import { hideTooltip } from "./tooltip.js";
import { updateTrail } from "./trail.js";
import { isViewOfTrace, viewsFor } from "./views/index.js";
import { waitForStatus } from "./views/loading.js";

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

/** @type {LoadedRun | undefined} */
let loadedRun;

/**
 * The open view. It has no kind while a run is being read.
 * @type {{kind?: ViewKind, view: View} | undefined}
 */
let opened;

/** Brings the whole page in line with the state. */
const update = coalesce(async () => {
  const key = `${state.capture} ${state.run}`;
  if (loadedRun?.key !== key) {
    const status = await waitForStatus((view) => {
      opened = { view };
      showView(view);
    });
    setStatus(status);
    const controls = new TraceControls(status);
    loadedRun = { key, status, views: viewsFor(status), controls };
    opened = undefined;
  }
  // Each of these corrects the state if it has to, which leads here again.
  const isCurrent = key === `${state.capture} ${state.run}`;
  if (!isCurrent || mendState(loadedRun.status)) {
    return;
  }
  const kind = chooseView(loadedRun.views);
  if (opened?.kind !== kind) {
    opened = { kind, view: openView(loadedRun, kind) };
  }
  if (kind.isOfTrace) {
    loadedRun.controls.update();
  }
  opened.view.timeline?.update();
  updateBesideTimeline();
  updateTrail();
  updateFindingBanner();
});

/** Brings the rest of the view in line. Its figures wait for a pan to end, to keep that smooth. */
const updateBesideTimeline = coalesce(async () => {
  await untilAtRest();
  opened?.view.update?.();
});

/**
 * Returns the view that the state names. If the capture has no data for it, the nearest is taken.
 * @param {ViewKind[]} views
 */
function chooseView(views) {
  const named = views.find(({ name }) => name === state.view);
  if (named) {
    return named;
  }
  const wantsTrace = isViewOfTrace(state.view);
  const nearest = views.find(({ isOfTrace }) => isOfTrace && wantsTrace);
  const kind = nearest ?? views[0];
  showNotice(`There is nothing for the view '${state.view}' to show here.`);
  correct({ view: kind.name });
  return kind;
}

/**
 * Makes a view, and puts it on the page with its header and controls.
 * @param {LoadedRun} run
 * @param {ViewKind} kind
 */
function openView({ status, views, controls }, kind) {
  const view = kind.open(status);
  const [, lastCycle] = status.trace?.span ?? [0, 0];
  showHeader(status, views, kind, switchTheme);
  showView(view, kind.isOfTrace && lastCycle > 0 ? controls.elements : []);
  return view;
}

/**
 * Puts a view on the page. If the link that led to it is gone, the view gets the focus, so that the
 * keyboard goes on from there.
 * @param {View} view
 * @param {HTMLElement[]} [controls]
 */
function showView(view, controls = []) {
  const main = element("main");
  const hadFocus = main.contains(document.activeElement);
  fill(element("#controls"), ...controls);
  main.replaceChildren(view.element);
  if (hadFocus) {
    main.focus();
  }
}

/** Follows a change of the state. A tooltip may no longer be true of what is under the pointer. */
function onChange() {
  hideTooltip();
  update();
  // While a run is read, `update` is still waiting, and the preview has to follow by itself.
  if (!opened?.kind) {
    opened?.view.timeline?.update();
  }
}

/**
 * Scrolls a page to where it was, once it has its content again.
 * @param {number} scrollTop
 */
function restoreScroll(scrollTop) {
  if (scrollTop > 0) {
    whenIdle(() => {
      document.querySelector("main > .page")?.scrollTo(0, scrollTop);
    });
  }
}

/** Switches between light and dark. The canvases have to be painted again for that. */
function switchTheme() {
  toggleTheme();
  onChange();
}

addEventListener("keydown", (event) => {
  handleKey(event, {
    views: loadedRun?.views ?? [],
    view: opened?.view,
    controls: loadedRun?.controls,
    switchTheme,
  });
});

addEventListener("scroll", hideTooltip, { capture: true });

// Every failure ends here, such as a request that the server refused.
addEventListener("unhandledrejection", ({ reason }) => {
  showNotice(reason.message);
});

matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  applyTheme();
  onChange();
};

applyTheme();
listen(onChange, restoreScroll);
update();
