// Drives the viewer's page as a user does, and reads what it shows.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  gpmu,
  hasCorpus,
  launchBrowser,
  settled,
  withPage,
} from "./harness.js";

export const NEEDS_CORPUS = { skip: !hasCorpus && "needs the corpus" };

/** These repeat the page's constants: a timeline's range lies between its labels and its margin. */
const LABELS_WIDTH = 184;
const RIGHT_MARGIN = 8;

/** The height of a group's heading in a timeline. */
const HEADING_HEIGHT = 20;

/** The time that each request takes over a slow link. */
const SLOW_LINK_MS = 150;

export const browser = await launchBrowser();
after(() => browser.close());

/** Declares a test that gets a page on some captures, and a function that opens a state in it. */
export function pageTest(name, args, options, body) {
  test(name, options, () => withPage(browser, args, body));
}

/** Formats an address as the page should. */
export function formatAddress(address) {
  return `0x${address.toString(16)}`;
}

/** Formats a number as the page should. */
export function formatNumber(value) {
  const options =
    Math.abs(value) >= 100
      ? { maximumFractionDigits: 0 }
      : { maximumSignificantDigits: 3 };
  return new Intl.NumberFormat("en", options).format(value);
}

/** Returns the first of the rows that have the largest value in a column. */
export function largestBy(rows, column) {
  return rows.reduce((best, row) => (row[column] > best[column] ? row : best));
}

/** Returns a copy of the page's state. */
export function pageState(page) {
  return page.evaluate(async () => {
    const { state } = await import("./state.js");
    return { ...state };
  });
}

/** Waits for an action of the user, and then for the page to finish reacting to it. */
export async function act(page, action) {
  await action;
  await settled(page);
}

/** Clicks the tab of a view, or of a kernel. */
export function openTab(page, title) {
  return act(page, page.click(`nav:not([aria-label=Path]) >> text="${title}"`));
}

/** Clicks the first link that has some text, in an element. */
export function follow(page, selector, text) {
  const links = page.locator(`${selector} a`, { hasText: text });
  return act(page, links.first().click());
}

/** Presses some keys, and waits for the page after each. */
export async function press(page, ...keys) {
  for (const key of keys) {
    await act(page, page.keyboard.press(key));
  }
}

/** Presses the browser's Back button. */
export function goBack(page) {
  return act(page, page.goBack());
}

/** Returns the texts of all elements that a selector finds. */
export function textsOf(page, selector) {
  return page.locator(selector).allTextContents();
}

/** Checks that the first element which a selector finds has some text in it. */
export async function assertShows(page, selector, text) {
  const shown = await page.innerText(selector);
  assert.ok(shown.includes(text), `'${text}' is not in: ${shown}`);
}

/** Returns the address of the chosen instruction, as the listing shows it. */
export function chosenAddress(page) {
  return page.textContent(".isa .chosen .address");
}

/** Hovers over an element, and returns its tooltip. */
export async function tooltipOf(page, selector, options) {
  await act(page, page.hover(selector, options));
  return page.textContent("#tip");
}

/** Has every later request of the page take as long as it does over a slow link. */
export function slowDown(page) {
  return page.route("**/api/**", async (route) => {
    await new Promise((resolve) => {
      setTimeout(resolve, SLOW_LINK_MS);
    });
    await route.continue();
  });
}

/** Waits for an action, and returns the last answer that the page got from a route meanwhile. */
export async function answerTo(page, route, action) {
  let response;
  const listen = (candidate) => {
    if (candidate.url().endsWith(`/api/${route}`)) {
      response = candidate;
    }
  };
  page.on("response", listen);
  await action();
  await settled(page);
  page.off("response", listen);
  return response.json();
}

/** Counts the colours on the timeline's canvas, well to the right of its labels. */
export function countColours(page) {
  return page.$eval(".rows canvas", (canvas) => {
    const left = 200;
    const image = canvas
      .getContext("2d")
      .getImageData(left, 0, canvas.width - left, canvas.height);
    return new Set(new Uint32Array(image.data.buffer)).size;
  });
}

/** Returns the x coordinate at a share of a timeline's range. */
export async function timelineX(page, share) {
  const box = await page.locator(".rows").boundingBox();
  const width = await page.$eval(".rows", (rows) => rows.clientWidth);
  return box.x + LABELS_WIDTH + share * (width - LABELS_WIDTH - RIGHT_MARGIN);
}

/** Returns a y coordinate in the first row under a timeline's heading that has some text. */
export async function firstRowY(page, heading = "") {
  const headings = page.locator(".rows .heading", { hasText: heading });
  const box = await headings.first().boundingBox();
  return box.y + HEADING_HEIGHT + 6;
}

/** Drags over a timeline, from one share of its range to another. */
export async function drag(page, from, to) {
  const y = await firstRowY(page);
  await page.mouse.move(await timelineX(page, from), y);
  await page.mouse.down();
  await page.mouse.move(await timelineX(page, to), y, { steps: 3 });
  await act(page, page.mouse.up());
}

/** Returns the rows of a table on the page. Each is an object, with the columns' labels as keys. */
export function shownRows(page, selector) {
  return page.$eval(`${selector} table`, (table) => {
    const [labels, ...rows] = [...table.rows].map((row) =>
      [...row.cells].map((cell) => cell.textContent),
    );
    return rows.map((cells) =>
      Object.fromEntries(labels.map((label, at) => [label, cells[at]])),
    );
  });
}

/** Returns the cells of one line of a table in Markdown, as plain text. */
function markdownCells(line) {
  const cells = line.slice(2, -2).split(" | ");
  return cells.map((cell) => cell.replace(/^`|`$|\\(?=\W|_)/g, ""));
}

/** Returns the rows of the first table that a command prints, in the form of `shownRows`. */
export function printedRows(...args) {
  const [table] = gpmu("--format", "markdown", ...args).match(/^(\|.*\n)+/m);
  const [labels, , ...rows] = table.trim().split("\n").map(markdownCells);
  return rows.map((cells) =>
    Object.fromEntries(labels.map((label, at) => [label, cells[at]])),
  );
}

/**
 * Checks that two tables have the same rows in some columns. Each table cuts a long name in its
 * own place, so two cells need only agree up to the first cut in either.
 */
export function assertSameRows(shown, printed, labels) {
  assert.ok(printed.length > 0, "the command printed no rows");
  assert.equal(shown.length, printed.length);
  for (let index = 0; index < shown.length; index++) {
    for (const label of labels) {
      const cells = [shown[index][label], printed[index][label]];
      assert.ok(!cells.includes(undefined), `there is no column '${label}'`);
      const cuts = cells.map((cell) => cell.indexOf("…"));
      const end = Math.min(...cuts.filter((cut) => cut >= 0));
      const [left, right] = cells.map((cell) => cell.slice(0, end));
      assert.equal(left, right, `row ${index + 1}, column '${label}'`);
    }
  }
}

/** The columns that `gpmu kernels` prints even if each kernel has only one call. */
export const KERNEL_COLUMNS = ["kernel", "calls", "total", "time %"];

/** Checks the summary's verdict and findings against `gpmu report`, and returns the findings. */
export async function checkFindings(page, ...input) {
  const { findings } = JSON.parse(gpmu("--format", "json", "report", ...input));
  const titles = await textsOf(page, ".finding .evidence");
  assert.deepEqual(
    titles,
    findings.map(({ title }) => title),
  );
  const printed = gpmu("report", ...input).replace(/\s+/g, " ");
  const verdict = await page.textContent(".verdict");
  assert.ok(printed.includes(verdict), verdict);

  const gains = await textsOf(page, ".finding .gain");
  for (const [index, { gain_percent, weight_percent }] of findings.entries()) {
    const percent = Math.max(1, Math.round(weight_percent));
    const label = `gain up to${percent}%of all time`;
    assert.equal(
      gains[index],
      gain_percent === null ? "gain not known" : label,
    );
  }
  return findings;
}
