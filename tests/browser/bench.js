// bench.js HOUR: measures the viewer on a thread trace of 100 million events, and on HOUR, which is
// a recording of an hour of eight GPUs. It gives the time to the first picture, the answers to pans
// and zooms, and the page's memory. The exit status is 1 if a target is missed.

import {
  gpmuJson,
  launchBrowser,
  makeSample,
  settled,
  startViewer,
  waitUntilQuiet,
} from "./harness.js";

const FIRST_PICTURE_TARGET_MS = 3000;

/** An answer should take no longer than one frame at 60 Hz. */
const ANSWER_TARGET_MS = 16;

/** The view Compute unit may take this multiple of the slowest other view to be drawn. */
const UNIT_DRAWING_TARGET = 1.1;

/** The page's heap for the large trace may be at most this multiple of that for the small one. */
const HEAP_GROWTH_TARGET = 1.5;

/** These options make a sample of about 100 million events. */
const LARGE_SAMPLE = ["--rounds", "280", "--iterations", "290"];

/** Each view of a large capture is measured this often. */
const ROUNDS = 3;

const SCREEN = { width: 1600, height: 900 };

/** The states that are measured, each by its name. */
const TRACE_VIEWS = {
  unit: "view=unit",
  pipes: "view=pipes",
  global: "view=global",
  counters: "view=counters",
  code: "view=code",
  hotspots: "view=hotspots",
  flame: "view=flame",
};
const RECORDING_VIEWS = {
  "all GPUs": "view=timeline",
  "one GPU": "view=timeline&gpus=3",
  "a search": "view=timeline&search=transpose",
};

/**
 * The keys that are pressed in each view. They zoom in, pan right, zoom in until single events
 * show, pan left and zoom out.
 */
const KEYS = [
  "w".repeat(9),
  "d".repeat(15),
  "w".repeat(27),
  "a".repeat(15),
  "s".repeat(36),
].join("");

/** Returns the 95th percentile. */
function p95(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.floor(0.95 * sorted.length)];
}

/** Runs in the page, and collects how long each update of a timeline takes. */
function recordDrawTimes() {
  globalThis.drawTimes = [];
  addEventListener("drawn", ({ detail }) => globalThis.drawTimes.push(detail));
}

/**
 * Runs in the page, and presses some keys in turn. It returns how long the slowest answer took
 * after each key, and how long each update of the timeline took. A long recording is first drawn
 * from coarser samples, so the reading of the finer ones is timed apart. The loop is in the page so
 * that the traffic of Playwright does not compete with what is measured.
 */
async function pressKeys(keys) {
  const answerTimes = [];
  const readingTimes = [];
  globalThis.drawTimes = [];
  for (const key of keys) {
    performance.clearResourceTimings();
    const event = new KeyboardEvent("keydown", { key, bubbles: true });
    document.body.dispatchEvent(event);
    await globalThis.waitUntilQuiet();
    let answerMs = 0;
    let readingMs = 0;
    for (const { name, duration } of performance.getEntriesByType("resource")) {
      if (name.endsWith("/api/samples")) {
        readingMs += duration;
      } else {
        answerMs = Math.max(answerMs, duration);
      }
    }
    answerTimes.push(answerMs);
    readingTimes.push(readingMs);
  }
  return { answerTimes, readingTimes, drawTimes: globalThis.drawTimes };
}

/** Runs in the page, and returns the size of its heap after a collection. */
function heapMib() {
  globalThis.gc();
  return performance.memory.usedJSHeapSize / 2 ** 20;
}

/**
 * Pans and zooms in each view, and returns the times of each. The machine's speed varies, so the
 * views take turns for some rounds.
 */
async function measureViews(page, address, views, rounds) {
  const timesByView = new Map();
  for (let round = 0; round < rounds; round++) {
    for (const [name, state] of Object.entries(views)) {
      await page.goto(`${address}#${state}`);
      await settled(page);
      const times = await page.evaluate(pressKeys, KEYS);
      timesByView.set(name, [...(timesByView.get(name) ?? []), times]);
    }
  }
  return [...timesByView].map(([name, times]) => summariseView(name, times));
}

/** Prints and returns the percentiles of one view, over all its rounds. */
function summariseView(name, rounds) {
  const answerMs = p95(rounds.flatMap(({ answerTimes }) => answerTimes));
  const drawMs = p95(rounds.flatMap(({ drawTimes }) => drawTimes));
  const readingMs = p95(rounds.flatMap(({ readingTimes }) => readingTimes));
  const reading = `, and finer samples read in ${readingMs.toFixed(0)} ms`;
  console.log(
    `  ${name}: at the 95th percentile, answered in ${answerMs.toFixed(1)} ms ` +
      `(target ${ANSWER_TARGET_MS}), drawn in ${drawMs.toFixed(1)} ms${readingMs ? reading : ""}`,
  );
  return { name, answerMs, drawMs };
}

/** Measures one capture. It returns the page's heap, the views' times, and whether they will do. */
async function measureCapture(browser, label, path, views, rounds) {
  const page = await browser.newPage({ viewport: SCREEN });
  await page.addInitScript(recordDrawTimes);
  await page.addInitScript(`globalThis.waitUntilQuiet = ${waitUntilQuiet};`);
  const started = performance.now();
  const viewer = await startViewer(path);
  await page.goto(viewer.address);
  await page.waitForFunction(() => globalThis.drawTimes.length > 0);
  const pictureMs = performance.now() - started;
  await page.waitForSelector("main > .page", { timeout: 0 });
  const readMs = performance.now() - started;
  await settled(page);
  const findingsMs = performance.now() - started;
  console.log(
    `${label}: first picture after ${pictureMs.toFixed(0)} ms ` +
      `(target ${FIRST_PICTURE_TARGET_MS}), ` +
      `all of it read after ${readMs.toFixed(0)} ms, findings after ${findingsMs.toFixed(0)} ms`,
  );

  const times = await measureViews(page, viewer.address, views, rounds);
  const heap = await page.evaluate(heapMib);
  console.log(`  the page's heap: ${heap.toFixed(1)} MiB`);
  await page.close();
  viewer.stop();
  const isFastEnough =
    pictureMs < FIRST_PICTURE_TARGET_MS &&
    times.every(({ answerMs }) => answerMs < ANSWER_TARGET_MS);
  return { heap, times, isFastEnough };
}

/** Measures a thread trace. */
function measureTrace(browser, path, rounds) {
  const [{ events }] = gpmuJson("trace", "runs", path);
  return measureCapture(browser, `${events} events`, path, TRACE_VIEWS, rounds);
}

/** Prints and returns the time to draw Compute unit, as a multiple of the slowest other view's. */
function unitDrawingRatio(times) {
  const unit = times.find(({ name }) => name === "unit");
  const others = times.filter((view) => view !== unit);
  const ratio = unit.drawMs / Math.max(...others.map(({ drawMs }) => drawMs));
  console.log(
    `  unit is drawn in ${ratio.toFixed(2)} of the time of the slowest other view ` +
      `(target ${UNIT_DRAWING_TARGET})`,
  );
  return ratio;
}

const browser = await launchBrowser();
const hour = await measureCapture(
  browser,
  "An hour of eight GPUs",
  process.argv[2],
  RECORDING_VIEWS,
  ROUNDS,
);
const small = await measureTrace(browser, makeSample("small"), 1);
const large = await measureTrace(
  browser,
  makeSample("large", ...LARGE_SAMPLE),
  ROUNDS,
);
const unitRatio = unitDrawingRatio(large.times);
await browser.close();

const meetsTargets =
  [small, large, hour].every(({ isFastEnough }) => isFastEnough) &&
  unitRatio <= UNIT_DRAWING_TARGET &&
  large.heap < HEAP_GROWTH_TARGET * small.heap;
process.exitCode = meetsTargets ? 0 : 1;
