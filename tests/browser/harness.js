// Starts gpmu and Chromium. GPMU names the binary, and GPMU_CORPUS the test data.

import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";

const GPMU = process.env.GPMU ?? "gpmu";
/** Far longer than any wait takes on a busy machine. */
const LIMIT_MS = 180_000;
const scratch = mkdtempSync(join(tmpdir(), "gpmu-"));
const children = [];
process.on("exit", () => {
  children.forEach((child) => child.kill());
  rmSync(scratch, { recursive: true });
});

export const at = (name) => join(scratch, name);
export const real = (name) => `${process.env.GPMU_CORPUS}/traces/${name}`;
export const hasCorpus = existsSync(real("raw"));
export const gpmu = (...words) =>
  execFileSync(GPMU, words, {
    stdio: ["ignore", "pipe", "ignore"],
    maxBuffer: 1 << 28,
    timeout: LIMIT_MS,
  }).toString();
export const rows = (...words) =>
  JSON.parse(gpmu("--format", "json", ...words));
export const launch = () =>
  chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: [
      "--no-sandbox",
      "--enable-precise-memory-info",
      "--js-flags=--expose-gc",
    ],
  });

export function sample(name, ...options) {
  gpmu("trace", "sample", at(name), "--force", ...options);
  return at(name);
}

export function recording(name) {
  gpmu(
    "--sim",
    "gfx1201",
    "record",
    "--force",
    "-o",
    at(name),
    GPMU,
    "sim",
    "app",
  );
  return at(name);
}

/**
 * Settles as `promise` does, but fails if that takes too long.
 * @template T
 * @param {string} what
 * @param {Promise<T>} promise
 * @returns {Promise<T>}
 */
function inTime(what, promise) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(
      () => reject(new Error(`waited ${LIMIT_MS} ms for ${what}`)),
      LIMIT_MS,
    );
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

export async function serve(...words) {
  const child = spawn(GPMU, ["view", ...words], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  children.push(child);
  const address = new Promise((resolve, reject) => {
    child.stdout.once("data", resolve);
    child.once("error", reject);
    child.once("exit", (status) =>
      reject(new Error(`gpmu view ${words.join(" ")} ended with ${status}`)),
    );
  });
  const line = await inTime("gpmu view to start", address);
  return { address: `${line}`.trim(), stop: () => child.kill() };
}

// Waits until the page has asked for nothing for two frames.
export const settled = (page) =>
  inTime(
    "the page to settle",
    page.evaluate(async () => {
      for (
        let quiet = 0;
        quiet < 3;
        quiet = document.body.ariaBusy === "false" ? quiet + 1 : 0
      )
        await new Promise(requestAnimationFrame);
    }),
  );

// Opens a page on some captures. `use` gets it, and a function that goes to a state. Any error in the console fails.
export async function withPage(browser, words, use, options = {}) {
  const [server, errors] = [await serve(...words), []];
  const page = await browser.newPage({
    viewport: { width: 1366, height: 768 },
    ...options,
  });
  page.on(
    "console",
    (message) =>
      ["error", "warning"].includes(message.type()) &&
      !message.text().includes("willReadFrequently") &&
      errors.push(message.text()),
  );
  page.on("pageerror", (error) => errors.push(error.message));
  try {
    await use(
      page,
      (state) =>
        page
          .goto(`${server.address}#${new URLSearchParams(state)}`)
          .then(() => settled(page)),
      server.address,
    );
    if (errors.length > 0) throw new Error(errors.join("\n"));
  } finally {
    await page.close();
    server.stop();
  }
}
