// Drives each view in Chromium, and compares its numbers with the command line's.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import {
  LAPTOP_SCREEN,
  corpusTrace,
  gpmuJson,
  hasCorpus,
  launchBrowser,
  makeRecording,
  makeSample,
  scratchPath,
  settled,
  startViewer,
  withPage,
} from "./harness.js";

/** The sample's kernel has this name, which would run a script if it were taken for HTML. */
const HTML_NAME = "<script>alert(1)</script>&k";
const SAMPLE = makeSample("sample", "--name", HTML_NAME);
const PC_SAMPLES = fileURLToPath(new URL("../cases/pcs", import.meta.url));
const GEMM = corpusTrace("gfx950_aiter_fp4_gemm_bn64");
const GEMM_BASELINE = corpusTrace("gfx950_aiter_fp4_gemm");
const THREE_RUNS = corpusTrace("gfx1100_tinygrad_gemm3");
const NEEDS_CORPUS = { skip: !hasCorpus && "needs the corpus" };

/**
 * These repeat constants of the page: the width of a timeline's labels, and of a histogram's bar.
 */
const LABELS_WIDTH = 184;
const PIXELS_PER_BAR = 14;

const browser = await launchBrowser();
after(() => browser.close());

/** Declares a test that gets a page on some captures, and a function that opens a state in it. */
function pageTest(name, args, options, body) {
  test(name, options, () => withPage(browser, args, body));
}

/** Formats an address as the page should. */
function formatAddress(address) {
  return `0x${address.toString(16)}`;
}

/** Formats a number as the page should. */
function formatNumber(value) {
  const options =
    Math.abs(value) >= 100
      ? { maximumFractionDigits: 0 }
      : { maximumSignificantDigits: 3 };
  return new Intl.NumberFormat("en", options).format(value);
}

/** Returns the first of the rows that have the largest value in a column. */
function largestBy(rows, column) {
  return rows.reduce((best, row) => (row[column] > best[column] ? row : best));
}

/** Returns a copy of the page's state. */
function pageState(page) {
  return page.evaluate(async () => {
    const { state } = await import("./state.js");
    return { ...state };
  });
}

/** Waits for an action of the user, and then for the page to finish reacting to it. */
async function act(page, action) {
  await action;
  await settled(page);
}

/** Clicks the tab of a view. */
function openTab(page, title) {
  return act(page, page.click(`nav >> text="${title}"`));
}

/** Returns the address of the chosen instruction, as the listing shows it. */
function chosenAddress(page) {
  return page.textContent(".isa .chosen .address");
}

/** Hovers over an element, and returns its tooltip. */
async function tooltipOf(page, selector, options) {
  await page.hover(selector, options);
  return page.textContent("#tip");
}

/** Counts the colours on the timeline's canvas, well to the right of its labels. */
function countColours(page) {
  return page.$eval(".rows canvas", (canvas) => {
    const left = 200;
    const image = canvas
      .getContext("2d")
      .getImageData(left, 0, canvas.width - left, canvas.height);
    return new Set(new Uint32Array(image.data.buffer)).size;
  });
}

/** Calls a route without the page, and returns its answer. */
async function callRoute(address, route, fields = {}) {
  const response = await fetch(`${address}api/${route}`, {
    method: "POST",
    body: JSON.stringify(fields),
  });
  assert.equal(response.status, 200, route);
  return response.json();
}

/** Calls `use` with the address of a `gpmu view` that has no page open. */
async function withViewer(args, use) {
  const viewer = await startViewer(...args);
  try {
    await use(viewer.address);
  } finally {
    viewer.stop();
  }
}

/** Checks the summary's facts and first finding, and that the finding leads to its instruction. */
async function checkSummary(page, input) {
  const [run] = gpmuJson("trace", "runs", ...input);
  const [finding] = gpmuJson("report", ...input).findings;
  const facts = await page.textContent(".facts");
  assert.ok(facts.includes(`events${formatNumber(run.events)}`), facts);
  assert.equal(await page.textContent(".finding a"), finding.title);

  await act(page, page.click(".finding a"));
  const findingText = finding.title + finding.evidence;
  assert.ok(findingText.includes(await chosenAddress(page)), findingText);
}

/** Checks the open listing's most stalled instruction against `gpmu trace stats`. */
async function checkListing(page, statsArgs) {
  const stats = gpmuJson("trace", "stats", ...statsArgs, "--hidden");
  const worst = largestBy(stats, "stall");
  await page.fill("input[type=search]", formatAddress(worst.vaddr));
  await act(page, page.press("input[type=search]", "Enter"));
  const expected = ["hits", "latency", "stall", "idle", "hidden"]
    .map((name) => `${name} ${formatNumber(worst[name])}`)
    .join(" · ");
  const tooltip = await tooltipOf(page, ".isa .chosen");
  assert.ok(
    tooltip.includes(expected),
    `${statsArgs}: ${tooltip} is not ${expected}`,
  );
}

/** Checks that the root of the flame graph has the exposed cycles of `gpmu trace stats`. */
async function checkFlameGraph(page, statsArgs) {
  await openTab(page, "Flame graph");
  await act(page, page.selectOption("select[aria-label=Cycles]", "1"));
  let exposed = 0;
  for (const row of gpmuJson("trace", "stats", ...statsArgs, "--hidden")) {
    exposed += row.latency + row.idle - row.hidden;
  }
  assert.equal(
    await tooltipOf(page, ".flame div"),
    `all\n${formatNumber(exposed)}, 100%`,
  );
}

/** Checks the histogram against `gpmu trace hotspots`, and that a bar leads to its instruction. */
async function checkHotspots(page, args) {
  await openTab(page, "Hotspots");
  const maxBins = String(Math.floor(LAPTOP_SCREEN.width / PIXELS_PER_BAR));
  const bins = gpmuJson("trace", "hotspots", ...args, "--bins", maxBins);
  const bars = page.locator(".histogram button");
  assert.equal(await bars.count(), bins.length);
  await act(page, bars.nth(3).click());
  assert.equal(await chosenAddress(page), formatAddress(bins[3].vaddr));
}

/** Checks every view of a thread trace against the command line. */
async function checkEveryView(page, open, input) {
  await open({});
  await checkSummary(page, input);

  // The range cuts through events at both ends.
  const waves = gpmuJson("trace", "waves", ...input, "--align");
  const from = waves[1].begin + 333;
  const to = waves[1].end - 7;
  const inRange = [...input, "--range", `${from}:${to}`, "--clip", "--align"];

  await open({ view: "code" });
  await checkListing(page, input);
  await open({ view: "code", mode: "mean", from, to });
  await checkListing(page, [...inRange, "--mode", "mean"]);
  await open({ view: "code", mode: "max-wave", wave: 1 });
  await checkListing(page, [...input, "--mode", "max", "--wave", "1"]);
  await open({ view: "code", mode: "iteration", wave: 2 });
  await checkListing(page, [...input, "--iteration", "0", "--wave", "2"]);

  await open({ from, to });
  for (const title of ["Compute unit", "Utilisation", "Global"]) {
    await openTab(page, title);
    assert.ok((await countColours(page)) > 2, title);
  }
  await checkFlameGraph(page, inRange);
  await checkHotspots(page, inRange);
}

const TRACES = [
  { name: "the sample", input: [SAMPLE], options: {} },
  { name: "a real gfx950 capture", input: [GEMM], options: NEEDS_CORPUS },
  {
    name: "a real gfx1100 capture",
    input: [THREE_RUNS, "--run", "3"],
    options: NEEDS_CORPUS,
  },
  {
    name: "a real gfx1201 capture",
    input: [corpusTrace("gfx1201_tinygrad_reduce")],
    options: NEEDS_CORPUS,
  },
];

for (const { name, input, options } of TRACES) {
  pageTest(
    `every view of ${name} has the command line's numbers`,
    input,
    options,
    (page, open) => checkEveryView(page, open, input),
  );
}

pageTest(
  "a capture of several runs has the findings and kernels of all of them",
  [THREE_RUNS],
  NEEDS_CORPUS,
  async (page, open) => {
    const { findings } = gpmuJson("report", THREE_RUNS);
    const runs = gpmuJson("trace", "runs", THREE_RUNS).map(({ run }) => run);
    await open({});
    assert.deepEqual(
      await page.locator(".finding a").allTextContents(),
      findings.map(({ title }) => title),
    );

    // A finding of another run opens that run.
    const openRun = runs[await page.inputValue("select[aria-label=Run]")];
    const index = findings.findIndex(
      ({ instruction }) => instruction && instruction[0] !== openRun,
    );
    await act(page, page.locator(".finding a").nth(index).click());
    const { run, line } = await pageState(page);
    assert.deepEqual([runs[run], line], findings[index].instruction);

    await openTab(page, "Kernels");
    assert.deepEqual(
      await page.locator(".page tr.link td:first-child").allTextContents(),
      gpmuJson("kernels", THREE_RUNS).map(({ name }) => name),
    );
  },
);

pageTest(
  "a range inside one wait has that wait's cycles",
  [SAMPLE],
  {},
  async (page, open) => {
    const events = gpmuJson(
      "trace",
      "events",
      SAMPLE,
      "--align",
      "--wave",
      "0",
    );
    const wait = largestBy(events, "duration");
    await open({ from: wait.time + 2, to: wait.time + wait.duration - 2 });
    await openTab(page, "Flame graph");
    const tooltip = await tooltipOf(page, ".flame div");
    assert.match(tooltip, /^all\n[1-9][\d,]*, 100%$/);
  },
);

pageTest(
  "PC samples are shown as samples",
  [PC_SAMPLES],
  {},
  async (page, open) => {
    await open({});
    await openTab(page, "Flame graph");
    assert.match(await tooltipOf(page, ".flame div"), /^all\n4\b/);
    assert.match(await page.textContent("body"), /samples/i);
  },
);

/** Returns the sample's events of one wave. */
function sampleEvents(wave, ...args) {
  return gpmuJson("trace", "events", SAMPLE, "--wave", String(wave), ...args);
}

/** Drags and clicks on the first row of a timeline that shows the cycles from 4000 to 5000. */
async function checkDragAndClick(page) {
  const box = await page.locator(".rows canvas").boundingBox();
  const x = (share) =>
    box.x + LABELS_WIDTH + share * (box.width - LABELS_WIDTH);
  const firstRowY = box.y + 28;
  await page.mouse.move(x(0.25), firstRowY);
  await page.mouse.down();
  await page.mouse.move(x(0.75), firstRowY, { steps: 3 });
  await act(page, page.mouse.up());
  assert.match(
    await page.getAttribute(".timeline > canvas", "aria-label"),
    /^(499|500|501) cycles$/,
  );

  await act(page, page.mouse.click(x(0.5), firstRowY));
  const events = sampleEvents((await pageState(page)).wave);
  const clicked = events.find(({ time, duration }) => time + duration > 4500);
  assert.equal(await chosenAddress(page), formatAddress(clicked.vaddr));
}

/** Chooses a wave by its coordinates, and steps through the iterations of its loop. */
async function checkWaveControls(page) {
  await act(page, page.selectOption("select[aria-label=SE]", "1"));
  await act(page, page.selectOption("select[aria-label=Slot]", "2"));
  const waves = gpmuJson("trace", "waves", SAMPLE);
  const wave = waves[(await pageState(page)).wave];
  assert.deepEqual([wave.se, wave.slot], [1, 2]);

  for (const iteration of ["0", "1"]) {
    await act(page, page.click("[aria-label='Next iteration']"));
    const events = sampleEvents(wave.wave, "--iteration", iteration);
    const loopStart = events.find(({ text }) => text === "s_ttracedata");
    assert.equal((await pageState(page)).from, loopStart.time);
  }
}

pageTest(
  "the timeline zooms, pans, measures and chooses, and the URL holds all that",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "unit", from: 4000, to: 5000 });
    await checkDragAndClick(page);

    await act(page, page.keyboard.press("d"));
    assert.equal((await pageState(page)).from, 4150);
    await act(page, page.keyboard.press("a"));
    // This much of the wheel halves the range, around the pointer in its middle.
    await page.mouse.wheel(0, -347);
    await page.waitForFunction(() =>
      /from=42(4[89]|5[012])/.test(location.hash),
    );
    const beforeReload = await pageState(page);
    await act(page, page.reload());
    assert.deepEqual(await pageState(page), beforeReload);

    await checkWaveControls(page);
  },
);

pageTest(
  "the code has arrows, inline stacks, a pin and a history",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "code" });
    await act(page, page.click(".isa .line >> text=s_waitcnt vmcnt(1)"));
    assert.equal(await page.locator("path.wait").count(), 1);
    assert.equal(await page.locator("path.branch").count(), 1);
    assert.match(
      await tooltipOf(page, ".isa .chosen", { position: { x: 200, y: 5 } }),
      /tiled_gemm.hip:8\ninlined into tiled_gemm.hip:27/,
    );

    await act(page, page.click(".source .line >> text=__syncthreads"));
    assert.deepEqual(
      await page.locator(".isa .pinned .text").allTextContents(),
      ["s_waitcnt lgkmcnt(0)", "s_barrier"],
    );

    await act(page, page.click("[aria-label=Back]"));
    await page.waitForFunction(() => {
      const address = document.querySelector(".isa .chosen .address");
      return address.textContent === "0x1734";
    });
  },
);

pageTest(
  "the editor derives counters, shows errors in place, loads and saves",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "counters" });
    const definition = "total := sum[ACTIVE_INST_LDS]";
    await act(page, page.fill("textarea", `${definition}\nbad := 1 + nothing`));
    const [total] = gpmuJson("trace", "counters", SAMPLE, "-e", definition);
    const panel = await page.textContent(".side");
    assert.ok(panel.includes(`total = ${formatNumber(total.sum)}`), panel);
    assert.equal(await page.textContent(".editor u"), "nothing");

    // The file has a byte order mark and the line end of Windows.
    const text = "\ufeffL1_BW% := sum[ACTIVE_INST_LDS, axis=[SE,CU]]\r\n";
    const file = {
      name: "a.def",
      mimeType: "text/plain",
      buffer: Buffer.from(text),
    };
    await act(page, page.setInputFiles("input[type=file]", file));
    await act(page, page.click(".checks >> text=L1_BW%"));
    assert.equal((await pageState(page)).hide, "L1_BW%");

    const download = page.waitForEvent("download");
    await page.click("text=Save");
    const saved = await (await download).path();
    const [derived] = gpmuJson("trace", "counters", SAMPLE, "--derived", saved);
    assert.equal(derived.name, "L1_BW%");
  },
);

pageTest(
  "names stay text, and the theme and the keys work",
  [SAMPLE],
  {},
  async (page, open) => {
    for (const view of ["summary", "kernels"]) {
      await open({ view });
      assert.ok((await page.textContent("main")).includes(HTML_NAME), view);
      assert.equal(await page.locator("main script").count(), 0);
    }
    assert.equal(await page.textContent("mark"), "simulated");

    await page.keyboard.press("t");
    const background = await page.$eval(
      "body",
      (body) => getComputedStyle(body).backgroundColor,
    );
    assert.equal(background, "rgb(20, 23, 28)");

    await page.keyboard.press("?");
    assert.ok(await page.isVisible("dialog >> text=Measure"));
  },
);

test("a recording has its timeline, heat map and kernels", async () => {
  const file = makeRecording("app.gpmu");
  await withPage(browser, [file], async (page, open) => {
    await open({});
    await act(page, page.click(".finding a"));
    const [finding] = gpmuJson("report", file).findings;
    assert.equal(await page.textContent("tr.chosen td"), finding.kernel);

    const shown = await page.$$eval(".page tr.link", (rows) =>
      rows.map(({ cells }) => ({
        name: cells[0].textContent,
        calls: Number(cells[1].textContent),
      })),
    );
    const kernels = gpmuJson("kernels", file);
    assert.deepEqual(
      shown,
      kernels.map(({ name, calls }) => ({ name, calls })),
    );

    await openTab(page, "Timeline");
    assert.ok((await countColours(page)) > 6);
    // The simulated gfx1201 has 4 shader engines, with 8 WGPs each.
    assert.equal(await page.locator(".heat").count(), 4);
    assert.equal(await page.locator(".heat div").count(), 32);
  });
});

pageTest(
  "two captures are compared as 'gpmu diff' does",
  [GEMM_BASELINE, GEMM],
  NEEDS_CORPUS,
  async (page, open) => {
    await open({ view: "compare" });
    const changes = gpmuJson("diff", GEMM_BASELINE, GEMM);
    const change = changes.find(({ vaddr_b }) => vaddr_b !== null);
    const firstLink = await page.textContent("tr.link");
    assert.ok(firstLink.includes(formatNumber(change.stall_change)), firstLink);
    await act(page, page.click("tr.link"));
    assert.equal(await chosenAddress(page), formatAddress(change.vaddr_b));
  },
);

test("the routes take the released names of their fields, and ignore unknown ones", async () => {
  const recording = makeRecording("fields.gpmu");
  await withViewer([SAMPLE, recording], async (address) => {
    const { names } = await callRoute(address, "kernels");
    const viewport = { from: 0, to: 1e8, width: 100 };
    const { chosen, choices } = await callRoute(address, "heat", viewport);
    const counter = choices.find((name) => name !== chosen);
    const renamed = [
      {
        route: "find",
        capture: 0,
        old: "text",
        now: "search",
        value: "s_wait",
      },
      { route: "hotspots", capture: 0, old: "count", now: "bins", value: 7 },
      { route: "kernel", old: "text", now: "name", value: names[0] },
      { route: "heat", old: "text", now: "counter", value: counter },
      { route: "rows/recording", old: "text", now: "show", value: "kernels" },
    ];
    for (const { route, capture, old, now, value } of renamed) {
      const answerWith = (field) =>
        callRoute(address, route, { ...viewport, capture, [field]: value });
      const expected = await answerWith(now);
      assert.deepEqual(await answerWith(old), expected, route);
      assert.notDeepEqual(await answerWith("unknown"), expected, route);
    }
  });
});

/** Returns the HTTP status of a GET. Unlike `fetch`, this can set the `Host` header. */
function statusOf(url, headers) {
  return new Promise((resolve) => {
    request(url, { headers }, (response) => {
      response.resume();
      resolve(response.statusCode);
    }).end();
  });
}

test("the server wants its token and its host", () =>
  withViewer([SAMPLE], async (address) => {
    const root = new URL("/", address);
    const wrongToken = address.replace(/.\/$/, "x/");
    assert.equal(await statusOf(address), 200);
    assert.equal(await statusOf(address, { host: "localhost:1" }), 200);
    assert.equal(await statusOf(root), 403);
    assert.equal(await statusOf(`${root}api/status`), 403);
    assert.equal(await statusOf(wrongToken), 403);
    assert.equal(await statusOf(address, { host: "example.com" }), 403);
    assert.equal(await statusOf(`${address}Cargo.toml`), 404);
  }));

test("the server reads no source outside the folder", async () => {
  const folder = scratchPath("src");
  const secret = scratchPath("secret.hip");
  mkdirSync(folder);
  writeFileSync(`${folder}/in.hip`, "inside");
  writeFileSync(secret, "outside");
  symlinkSync(secret, `${folder}/link.hip`);

  // One instruction of the capture is made to name the file inside, and three ways out.
  const capture = makeSample("named");
  const listing = `${capture}/ui_output_agent_0_dispatch_1/code.json`;
  const paths = ["/build/in.hip", "/build/link.hip", "../secret.hip", secret];
  const stack = paths.map((path) => `${path}:1`).join(" -> ");
  const original = readFileSync(listing, "utf8");
  writeFileSync(listing, original.replace("/sample/tiled_gemm.hip:23", stack));

  await withViewer([capture, "--source", folder], async (address) => {
    const firstLines = [];
    // The capture names those files and its own.
    for (let file = 0; file <= paths.length; file++) {
      const { rows } = await callRoute(address, "source", { file, count: 1 });
      firstLines.push(rows[0].text);
    }
    assert.ok(firstLines.includes("inside"), String(firstLines));
    assert.ok(!firstLines.includes("outside"), String(firstLines));
  });
});
