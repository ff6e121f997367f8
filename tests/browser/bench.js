// Measures the viewer at ten million events: the time to its first picture, its answers to pans and
// zooms, and the page's memory. The exit status is 1 if a target is missed.

import {
  gpmuJson,
  launchBrowser,
  makeSample,
  settled,
  startViewer,
  waitUntilQuiet,
} from "./harness.js";

const FIRST_PICTURE_TARGET_MS = 2000;

/** An answer should take no longer than one frame at 60 Hz. */
const ANSWER_TARGET_MS = 16;

/** The page's heap for the large trace may be at most this multiple of that for the small one. */
const HEAP_GROWTH_TARGET = 1.5;

/** These options make a sample of about ten million events. */
const LARGE_SAMPLE = ["--rounds", "28", "--iterations", "290"];

const SCREEN = { width: 1600, height: 900 };
const VIEWS = ["unit", "pipes", "global", "counters", "code", "hotspots"];

/**
 * The keys that are pressed in each view. They zoom in, pan right, zoom in, pan left and zoom out.
 */
const KEYS = [
  "w".repeat(9),
  "d".repeat(15),
  "w".repeat(18),
  "a".repeat(15),
  "s".repeat(27),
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
 * Runs in the page, and presses some keys in turn. It returns how long the slowest request took
 * after each key, and how long each update of the timeline took. The loop is in the page so that
 * the traffic of Playwright does not compete with what is measured.
 */
async function pressKeys(keys) {
  const answerTimes = [];
  globalThis.drawTimes = [];
  for (const key of keys) {
    performance.clearResourceTimings();
    const event = new KeyboardEvent("keydown", { key, bubbles: true });
    document.body.dispatchEvent(event);
    await globalThis.waitUntilQuiet();
    const requests = performance.getEntriesByType("resource");
    answerTimes.push(Math.max(0, ...requests.map(({ duration }) => duration)));
  }
  return { answerTimes, drawTimes: globalThis.drawTimes };
}

/** Runs in the page, and returns the size of its heap after a collection. */
function heapMib() {
  globalThis.gc();
  return performance.memory.usedJSHeapSize / 2 ** 20;
}

/** Pans and zooms in one view, prints the times, and returns whether they meet the target. */
async function measureView(page, address, view) {
  await page.goto(`${address}#view=${view}`);
  await settled(page);
  const { answerTimes, drawTimes } = await page.evaluate(pressKeys, KEYS);
  const answerMs = p95(answerTimes);
  const drawMs = p95(drawTimes);
  console.log(
    `  ${view}: at the 95th percentile, answered in ${answerMs.toFixed(1)} ms ` +
      `(target ${ANSWER_TARGET_MS}), and its timeline drawn in ${drawMs.toFixed(1)} ms`,
  );
  return answerMs < ANSWER_TARGET_MS;
}

/** Measures one trace, and returns the page's heap and whether the times meet their targets. */
async function measureTrace(browser, folder) {
  const page = await browser.newPage({ viewport: SCREEN });
  await page.addInitScript(recordDrawTimes);
  await page.addInitScript(`globalThis.waitUntilQuiet = ${waitUntilQuiet};`);
  const started = performance.now();
  const viewer = await startViewer(folder);
  await page.goto(viewer.address);
  await page.waitForFunction(() => globalThis.drawTimes.length > 0);
  const pictureMs = performance.now() - started;
  await settled(page);
  const findingsMs = performance.now() - started;

  const [run] = gpmuJson("trace", "runs", folder);
  console.log(
    `${run.events} events: first picture after ${pictureMs.toFixed(0)} ms ` +
      `(target ${FIRST_PICTURE_TARGET_MS}), findings after ${findingsMs.toFixed(0)} ms`,
  );
  const verdicts = [pictureMs < FIRST_PICTURE_TARGET_MS];
  for (const view of VIEWS) {
    verdicts.push(await measureView(page, viewer.address, view));
  }
  const heap = await page.evaluate(heapMib);
  console.log(`  the page's heap: ${heap.toFixed(1)} MiB`);
  await page.close();
  viewer.stop();
  return { heap, isFastEnough: verdicts.every(Boolean) };
}

const browser = await launchBrowser();
const small = await measureTrace(browser, makeSample("small"));
const large = await measureTrace(browser, makeSample("large", ...LARGE_SAMPLE));
await browser.close();

const isSmallEnough = large.heap < HEAP_GROWTH_TARGET * small.heap;
const meetsTargets = small.isFastEnough && large.isFastEnough && isSmallEnough;
process.exitCode = meetsTargets ? 0 : 1;
