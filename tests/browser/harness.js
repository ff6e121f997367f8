// Starts gpmu and Chromium for the viewer's tests, its benchmark and its screenshots.
//
// GPMU names the binary, and GPMU_CORPUS the folder of real captures.

import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";

const GPMU = process.env.GPMU ?? "gpmu";

/** Every wait fails after this long, which is far longer than any takes on a busy machine. */
const TIMEOUT_MS = 180_000;

const MAX_OUTPUT_BYTES = 256 * 2 ** 20;

/** The size of the window, unless a caller asks for another. */
export const LAPTOP_SCREEN = { width: 1366, height: 768 };

const scratchFolder = mkdtempSync(join(tmpdir(), "gpmu-"));
const servers = [];

process.on("exit", () => {
  for (const server of servers) {
    server.kill();
  }
  rmSync(scratchFolder, { recursive: true });
});

/** Returns a path in a folder that is removed when this process exits. */
export function scratchPath(name) {
  return join(scratchFolder, name);
}

/** Returns the path of a file or folder of the corpus. */
export function corpusPath(path) {
  return `${process.env.GPMU_CORPUS}/${path}`;
}

/** Returns the path of a real thread trace of the corpus. */
export function corpusTrace(name) {
  return corpusPath(`traces/raw/${name}`);
}

export const hasCorpus = existsSync(corpusTrace(""));

/** A run of PyTorch on two ranks. */
export const TWO_RANKS = corpusPath("runs/pytorch/two-ranks");

/** A workload of rocprof-compute, with all counters of three calls. */
export const WORKLOAD = corpusPath(
  "counters/collections/rocprofiler-compute/vcopy/MI200",
);

/** A thread trace of an RDNA 3 GPU, whose code object has DWARF. */
export const TRACE_WITH_DWARF = corpusPath("traces/rocprofv3/navi3_float");

/** Runs gpmu, and returns what it printed. Any exit status but 0 is an error. */
export function gpmu(...args) {
  return execFileSync(GPMU, args, {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "ignore"],
    maxBuffer: MAX_OUTPUT_BYTES,
    timeout: TIMEOUT_MS,
  });
}

/** Runs gpmu, and returns its output as JSON. */
export function gpmuJson(...args) {
  return JSON.parse(gpmu("--format", "json", ...args));
}

/** Makes a synthetic thread trace, and returns its path. */
export function makeSample(name, ...options) {
  const path = scratchPath(name);
  gpmu("trace", "sample", path, "--force", ...options);
  return path;
}

/**
 * Records the simulator's example program, and returns the recording's path. `record` and `app` are
 * further options of the two commands.
 */
export function makeRecording(
  name,
  { gpu = "gfx1201", record = [], app = [] } = {},
) {
  const path = scratchPath(name);
  const program = [GPMU, "sim", "app", ...app];
  gpmu("--sim", gpu, "record", ...record, "-o", path, ...program);
  return path;
}

/** Records that program on each of eight simulated gfx942, and returns the recording's path. */
export function makeRecordingOfEight(name) {
  const path = scratchPath(name);
  const script =
    'for gpu in 0 1 2 3 4 5 6 7; do "$0" sim app --gpu $gpu --noise 10 & done; wait';
  gpmu("--sim", "8xgfx942", "record", "-o", path, "sh", "-c", script, GPMU);
  return path;
}

/** Starts Chromium, with what the benchmark needs to measure the page's heap. */
export function launchBrowser() {
  return chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: [
      "--no-sandbox",
      "--enable-precise-memory-info",
      "--js-flags=--expose-gc",
    ],
  });
}

/** Settles as `promise` does, but fails with the name of `what` if that takes too long. */
async function withTimeout(what, promise) {
  let timer;
  const timeout = new Promise((_, reject) => {
    const error = new Error(`waited ${TIMEOUT_MS} ms for ${what}`);
    timer = setTimeout(() => reject(error), TIMEOUT_MS);
  });
  try {
    return await Promise.race([promise, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

/** Starts `gpmu view`, and returns its address and a function that stops it. */
export async function startViewer(...args) {
  const server = spawn(GPMU, ["view", ...args], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  servers.push(server);
  const firstOutput = new Promise((resolve, reject) => {
    server.stdout.once("data", resolve);
    server.once("error", reject);
    server.once("exit", (status) =>
      reject(new Error(`gpmu view ${args.join(" ")} ended with ${status}`)),
    );
  });
  const output = await withTimeout("gpmu view to start", firstOutput);
  return { address: String(output).trim(), stop: () => server.kill() };
}

/** Runs in the page, and returns once the page has waited for nothing for three frames on end. */
export async function waitUntilQuiet() {
  let quietFrames = 0;
  while (quietFrames < 3) {
    await new Promise(requestAnimationFrame);
    quietFrames = document.body.ariaBusy === "false" ? quietFrames + 1 : 0;
  }
}

/** Waits until the page has received and drawn all that it asked for. */
export function settled(page) {
  return withTimeout("the page to settle", page.evaluate(waitUntilQuiet));
}

/** Returns a list that collects the page's errors, and the warnings in its console. */
function collectErrors(page) {
  const errors = [];
  page.on("console", (message) => {
    const isError = ["error", "warning"].includes(message.type());
    // The tests cause this warning themselves, by reading a canvas back.
    const isFromTest = message.text().includes("willReadFrequently");
    if (isError && !isFromTest) {
      errors.push(message.text());
    }
  });
  page.on("pageerror", (error) => errors.push(error.message));
  return errors;
}

/**
 * Starts `gpmu view` with some arguments, and calls `use` with a page and with a function that
 * opens a state in it. Any error in the page's console is a failure.
 */
export async function withPage(browser, args, use, pageOptions = {}) {
  const viewer = await startViewer(...args);
  const page = await browser.newPage({
    viewport: LAPTOP_SCREEN,
    ...pageOptions,
  });
  const errors = collectErrors(page);
  const open = async (state) => {
    await page.goto(`${viewer.address}#${new URLSearchParams(state)}`);
    await settled(page);
  };
  try {
    await use(page, open);
    if (errors.length > 0) {
      throw new Error(errors.join("\n"));
    }
  } finally {
    await page.close();
    viewer.stop();
  }
}
