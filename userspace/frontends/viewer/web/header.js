/** The page's header: the choice of capture and run, and a tab for each view. */

import { button, dropDown, element, fill, make, span } from "./dom.js";
import { showKeys } from "./keys.js";
import { FORGET_RUN, navigate, state } from "./state.js";

/** @import { Status } from "./routes.js" */
/** @import { ViewKind } from "./views/index.js" */

/** What the baseline and the capture that is compared with it are called. */
const CAPTURE_LETTERS = ["A", "B"];

/**
 * Fills the header, and sets the window's title.
 * @param {Status} status
 * @param {ViewKind[]} views The views that the capture has data for.
 * @param {ViewKind} current
 * @param {() => void} switchTheme
 */
export function showHeader(status, views, current, switchTheme) {
  const tabs = views.map((view) => tab(view, view === current));
  fill(
    element("header"),
    make("b", {}, "gpmu"),
    captureChooser(status),
    status.runs.length > 1 && runChooser(status),
    status.simulated && make("mark", {}, "simulated"),
    status.is_growing &&
      button("Still recording: refresh", "Show the latest", () =>
        location.reload(),
      ),
    make("nav", { className: "grow" }, ...tabs),
    button("◐", "Light or dark", switchTheme),
    button("?", "Keys", showKeys),
  );
  document.title = `${status.name} · gpmu`;
}

/**
 * Makes the link that opens a view.
 * @param {ViewKind} view
 * @param {boolean} isCurrent
 */
function tab({ name, title }, isCurrent) {
  const link = make("a", { tabIndex: 0 }, title);
  link.ariaCurrent = isCurrent ? "page" : null;
  link.onclick = () => navigate({ view: name });
  return link;
}

/**
 * Makes the list of captures. A lone capture only has its name shown.
 * @param {Status} status
 */
function captureChooser({ name, captures }) {
  if (captures.length < 2) {
    return span("clip faint", name);
  }
  const choices = captures.map((capture, index) => ({
    value: index,
    text: `${CAPTURE_LETTERS[index]}: ${capture}`,
  }));
  return dropDown("", choices, state.capture ?? captures.length - 1, (index) =>
    navigate({
      ...FORGET_RUN,
      capture: Number(index),
      run: null,
      start: null,
      end: null,
    }),
  );
}

/**
 * Makes the list of the capture's thread traces.
 * @param {Status} status
 */
function runChooser({ runs, run }) {
  const choices = runs.map((number, index) => ({
    value: index,
    text: String(number),
  }));
  return dropDown("Run", choices, run, (index) =>
    navigate({ ...FORGET_RUN, run: Number(index) }),
  );
}
