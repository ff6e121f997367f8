/** The page's header: a tab for each view, and the choice of capture and run. */

import { button, dropDown, element, fill, make } from "./dom.js";
import { FORGET_CAPTURE, FORGET_KERNEL, FORGET_RUN } from "./fields.js";
import { CAPTURE_LETTERS } from "./format.js";
import { showKeys } from "./keys.js";
import { link } from "./links.js";
import { navigate, state } from "./state.js";
import { opening } from "./views/index.js";

/** @import { Status } from "./routes.js" */
/** @import { ViewKind } from "./views/index.js" */

/**
 * Fills the header, and sets the window's title.
 * @param {Status} status
 * @param {ViewKind[]} views The views that the capture has data for.
 * @param {ViewKind} current
 * @param {() => void} switchTheme
 */
export function showHeader(status, views, current, switchTheme) {
  const tabs = views.map((view) => {
    const tab = link(() => opening(view), view.title);
    tab.ariaCurrent = view === current ? "page" : null;
    return tab;
  });
  fill(
    element("header"),
    make("b", {}, "gpmu"),
    make("nav", { className: "grow", ariaLabel: "Views" }, ...tabs),
    button("◐", "Light or dark", switchTheme),
    button("?", "Keys", showKeys),
  );
  const refresh = () => location.reload();
  fill(
    element("#choices"),
    ...simulatedMarks(status),
    status.is_growing &&
      button("Still recording: refresh", "Show the latest", refresh),
    status.captures.length > 1 && captureChooser(status),
    status.runs.length > 1 && runChooser(status),
  );
  document.title = `${status.name} · gpmu`;
}

/**
 * Makes a mark for each capture that comes from the simulator, whichever of them is open.
 * @param {Status} status
 */
function simulatedMarks({ simulated_captures: flags }) {
  if (flags.every(Boolean)) {
    return [make("mark", {}, "simulated")];
  }
  return flags.map(
    (isSimulated, index) =>
      isSimulated && make("mark", {}, `${CAPTURE_LETTERS[index]} is simulated`),
  );
}

/**
 * Makes the list of captures.
 * @param {Status} status
 */
function captureChooser({ captures }) {
  const choices = captures.map((capture, index) => ({
    value: index,
    text: `${CAPTURE_LETTERS[index]}: ${capture}`,
  }));
  const chosen = state.capture ?? captures.length - 1;
  return dropDown("Capture", choices, chosen, (index) =>
    navigate({
      ...FORGET_CAPTURE,
      capture: Number(index),
      kernel: state.kernel,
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
    navigate({
      ...FORGET_RUN,
      ...FORGET_KERNEL,
      finding: null,
      run: Number(index),
    }),
  );
}
