/** The page: its header, its keys, and the view that the state names. */

import { ask, latest } from "./api.js";
import { controls } from "./controls.js";
import {
  button,
  div,
  fill,
  find,
  make,
  select,
  span,
  table,
  tip,
} from "./dom.js";
import { setTheme } from "./palette.js";
import { OF_RUN, go, listen, state } from "./state.js";
import { code, unit } from "./views/code.js";
import { compare } from "./views/compare.js";
import { counters } from "./views/counters.js";
import { flame } from "./views/flame.js";
import { hotspots } from "./views/hotspots.js";
import { kernels } from "./views/kernels.js";
import { lanes, recording } from "./views/lanes.js";
import { summary } from "./views/summary.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./api.js").View} View */

/** @type {{name: string, title: string, fits: (status: Status) => unknown, open: (status: Status) => View, ofTrace?: boolean}[]} */
const VIEWS = [
  { name: "summary", title: "Summary", fits: () => true, open: summary },
  {
    name: "timeline",
    title: "Timeline",
    fits: (status) => status.duration_ns,
    open: recording,
  },
  {
    name: "code",
    title: "Code",
    fits: (status) => status.trace?.has_code,
    open: code,
    ofTrace: true,
  },
  {
    name: "unit",
    title: "Compute unit",
    fits: (status) => status.trace?.has_waves,
    open: unit,
    ofTrace: true,
  },
  {
    name: "pipes",
    title: "Utilisation",
    fits: (status) => status.trace?.has_waves,
    open: lanes("pipes"),
    ofTrace: true,
  },
  {
    name: "global",
    title: "Global",
    fits: (status) => status.trace?.has_lifetimes,
    open: lanes("global"),
    ofTrace: true,
  },
  {
    name: "hotspots",
    title: "Hotspots",
    fits: (status) => status.trace?.has_code,
    open: hotspots,
    ofTrace: true,
  },
  {
    name: "flame",
    title: "Flame graph",
    fits: (status) => status.trace?.has_code,
    open: flame,
    ofTrace: true,
  },
  {
    name: "counters",
    title: "Counters",
    fits: (status) => status.trace?.has_counters,
    open: counters,
    ofTrace: true,
  },
  {
    name: "kernels",
    title: "Kernels",
    fits: (status) => status.has_kernels,
    open: kernels,
  },
  {
    name: "compare",
    title: "Compare",
    fits: (status) => status.captures.length > 1,
    open: compare,
  },
];

const KEYS = [
  ["A, D, or Shift and wheel", "Pan"],
  ["W, S, or wheel", "Zoom; over the labels the wheel scrolls"],
  ["Drag", "Measure"],
  ["Z", "Zoom to what was measured"],
  ["0", "Show everything"],
  ["Click", "Choose a wave and an instruction, or pin a line of source"],
  [", and .", "Previous and next iteration"],
  ["J and K", "Next and previous instruction"],
  ["/", "Search the instructions"],
  ["Alt and ← or →", "Back and forward"],
  ["1 to 9", "Choose a view"],
  ["T", "Light or dark"],
  ["?", "This list"],
];

/** @type {{key: string, status: Status, bar: ReturnType<typeof controls>} | undefined} */
let loaded;
/** @type {{name: string, view: View} | undefined} */
let open;

const views = () => VIEWS.filter(({ fits }) => loaded && fits(loaded.status));
const keys = /** @type {HTMLDialogElement} */ (find("#keys"));

function toggleTheme() {
  const isDark =
    getComputedStyle(document.body).backgroundColor !== "rgb(255, 255, 255)";
  localStorage.setItem("theme", isDark ? "light" : "dark");
  setTheme(localStorage.getItem("theme"));
  update();
}

/** @param {Status} status @param {string} current */
function header({ name, captures, runs, run, simulated }, current) {
  const capture = (/** @type {string} */ index) =>
    go({
      ...OF_RUN,
      capture: Number(index),
      run: null,
      start: null,
      end: null,
    });
  const tabs = views().map((view) =>
    make(
      "a",
      {
        tabIndex: 0,
        ariaCurrent: view.name === current ? "page" : null,
        onclick: () => go({ view: view.name }),
      },
      view.title,
    ),
  );
  fill(
    find("header"),
    make("b", {}, "gpmu"),
    captures.length > 1
      ? select(
          "",
          captures.map((text, index) => [index, `${"AB"[index]}: ${text}`]),
          state.capture ?? 1,
          capture,
        )
      : span("clip faint", name),
    runs.length > 1 &&
      select(
        "Run",
        runs.map((number, index) => [index, `${number}`]),
        run,
        (index) => go({ ...OF_RUN, run: Number(index) }),
      ),
    simulated && make("mark", {}, "simulated"),
    make("nav", { className: "grow" }, ...tabs),
    button("◐", "Light or dark", toggleTheme),
    button("?", "Keys", () => keys.showModal()),
  );
  document.title = `${name} · gpmu`;
}

/** @returns {Promise<Status>} */
async function load() {
  for (;;) {
    /** @type {Status} */
    const status = await ask("status");
    if (status.progress === undefined) return status;
    fill(
      find("main"),
      div(
        "loading",
        make("p", {}, `Reading ${status.name}`),
        make("progress", { value: status.progress }),
      ),
    );
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

const update = latest(async () => {
  const key = `${state.capture} ${state.run}`;
  if (loaded?.key !== key) {
    const status = await load();
    [loaded, open] = [{ key, status, bar: controls(status) }, undefined];
  }
  const wanted = views().find(({ name }) => name === state.view) ?? VIEWS[0];
  if (open?.name !== wanted.name) {
    open = { name: wanted.name, view: wanted.open(loaded.status) };
    header(loaded.status, wanted.name);
    fill(
      find("#controls"),
      ...(wanted.ofTrace && loaded.status.trace?.span[1]
        ? loaded.bar.elements
        : []),
    );
    fill(find("main"), open.view.element);
    tip();
  }
  loaded.bar.update();
  open.view.timeline?.update();
  open.view.update();
});

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Escape") target.blur?.();
  if (event.key === "Enter" && target.matches("a, tr.link")) target.click();
  if (
    event.ctrlKey ||
    event.altKey ||
    event.metaKey ||
    target.matches("input:not([type=checkbox]), textarea")
  )
    return;
  const [timeline, view] = [
    open?.view.timeline,
    views()[Number(event.key) - 1],
  ];
  /** @type {Record<string, () => void>} */
  const actions = {
    a: () => timeline?.pan(-0.15),
    d: () => timeline?.pan(0.15),
    w: () => timeline?.zoom(0.7),
    s: () => timeline?.zoom(1 / 0.7),
    z: () => timeline?.zoomToMeasure(),
    0: () => timeline?.zoom(1e15),
    ",": () => loaded?.status.trace?.has_waves && loaded.bar.stepBy(-1),
    ".": () => loaded?.status.trace?.has_waves && loaded.bar.stepBy(1),
    j: () => go({ line: (state.line ?? 0) + 1, pin: null }),
    k: () => go({ line: Math.max(1, (state.line ?? 0) - 1), pin: null }),
    "/": () => find("input[type=search]")?.focus(),
    t: toggleTheme,
    "?": () => keys.showModal(),
  };
  const action = view
    ? () => go({ view: view.name })
    : actions[event.key.toLowerCase()];
  if (view || Object.hasOwn(actions, event.key.toLowerCase())) {
    event.preventDefault();
    action();
  }
});

addEventListener("unhandledrejection", ({ reason }) =>
  Object.assign(find("#trouble"), {
    hidden: false,
    textContent: reason.message,
  }),
);
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  setTheme(localStorage.getItem("theme"));
  update();
};
fill(
  keys,
  table({
    title: "Keys",
    columns: [
      { name: "Key", number: false },
      { name: "Action", number: false },
    ],
    rows: KEYS,
  }),
);
keys.onclick = () => keys.close();
setTheme(localStorage.getItem("theme"));
listen(update);
update();
