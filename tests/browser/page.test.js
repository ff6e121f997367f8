// Tests what all views share: the layout, the keyboard, the URL and the theme.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  NEEDS_CORPUS,
  act,
  assertShows,
  browser,
  chosenAddress,
  openTab,
  pageState,
  pageTest,
  press,
  textsOf,
  tooltipOf,
} from "./driving.js";
import {
  TWO_RANKS,
  WORKLOAD,
  makeSample,
  settled,
  startViewer,
  withPage,
} from "./harness.js";

/** The sample's kernel has this name, which would run a script if it were taken for HTML. */
const HTML_NAME = "<script>alert(1)</script>&k";
const SAMPLE = makeSample("sample", "--name", HTML_NAME);

const NARROWEST = { viewport: { width: 960, height: 700 } };
const DARK_PAGE = "rgb(20, 23, 28)";

/** No control is further away than this many presses of Tab. */
const MAX_TABS = 150;

/** Runs in the page, and returns the texts of the controls that are cut off or covered. */
function hiddenControls() {
  const selector =
    "header a, header button, #controls :is(input, button), .bar :is(input, select)";
  const hidden = [];
  for (const control of document.querySelectorAll(selector)) {
    const { left, right, top, bottom } = control.getBoundingClientRect();
    const middle = (top + bottom) / 2;
    const ends = [left + 2, right - 2];
    const isClear = ends.every((x) =>
      control.contains(document.elementFromPoint(x, middle)),
    );
    if (control.checkVisibility() && !isClear) {
      hidden.push(control.ariaLabel ?? control.textContent);
    }
  }
  return hidden;
}

/** Checks each view of some captures in the narrowest window. */
async function checkLayout(page, open) {
  await open({});
  for (const title of await textsOf(page, "nav[aria-label=Views] a")) {
    await openTab(page, title);
    assert.deepEqual(await page.evaluate(hiddenControls), [], title);
    const overflowing = await page.$$eval(
      "html, .kernel-table",
      (elements) =>
        elements.filter((each) => each.scrollWidth > each.clientWidth).length,
    );
    assert.equal(overflowing, 0, title);
  }
}

test("all views of two traces fit 960 pixels", () =>
  withPage(
    browser,
    [SAMPLE, SAMPLE],
    async (page, open) => {
      await checkLayout(page, open);
      await openTab(page, "Code");
      const text = await page.locator(".isa .list .text").first().boundingBox();
      assert.ok(text.width > 250, `an instruction has ${text.width} pixels`);
    },
    NARROWEST,
  ));

for (const [name, capture] of Object.entries({
  run: TWO_RANKS,
  workload: WORKLOAD,
})) {
  test(`all views of a real ${name} fit 960 pixels`, NEEDS_CORPUS, () =>
    withPage(browser, [capture], checkLayout, NARROWEST),
  );
}

/** Presses Tab until an element that a selector finds has the focus, and then Enter. */
async function tabToAndEnter(page, selector) {
  const target = page.locator(selector).and(page.locator(":focus"));
  for (let presses = 0; (await target.count()) === 0; presses++) {
    assert.ok(presses < MAX_TABS, `Tab does not reach ${selector}`);
    await page.keyboard.press("Tab");
  }
  await press(page, "Enter");
}

pageTest(
  "the keyboard alone goes from a kernel to a line of source",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({});
    await tabToAndEnter(page, "header a:text('Kernels')");
    await tabToAndEnter(page, ".kernel-table tbody a");
    await tabToAndEnter(page, ".calls tbody a");
    await tabToAndEnter(page, "a:text('Its thread trace')");
    await press(page, "j");
    const wait = await chosenAddress(page);
    await tabToAndEnter(page, ".waits a");
    assert.notEqual(await chosenAddress(page), wait);
    await tabToAndEnter(page, ".instruction a");
    const path = await textsOf(page, "#trail li");
    assert.match(path.at(-1), /^tiled_gemm.hip:\d+$/);
  },
);

pageTest(
  "a digit in a list chooses from the list, and not a view",
  [SAMPLE],
  {},
  async (page, open) => {
    await open({ view: "code" });
    await page.focus("select[aria-label=SE]");
    await press(page, "1");
    assert.equal((await pageState(page)).view, "code");
    assert.equal(await page.inputValue("select[aria-label=SE]:focus"), "1");
    await press(page, "Escape", "1");
    assert.equal((await pageState(page)).view, "summary");
  },
);

pageTest(
  "an address that asks for too much gets a notice and a view",
  [SAMPLE],
  {},
  async (page, open) => {
    const wrong = { wave: 9999, line: 9999, run: 7, capture: 3, from: "x" };
    for (const [field, value] of Object.entries(wrong)) {
      await open({ view: "code", [field]: value });
      await assertShows(page, "#notice", field);
      assert.ok((await page.locator(".isa .line").count()) > 5, field);
    }
    await open({ view: "timeline" });
    await assertShows(page, "#notice", "nothing for the view 'timeline'");
  },
);

pageTest("a tooltip goes with a scroll", [SAMPLE], {}, async (page, open) => {
  await open({ view: "code", line: 5 });
  assert.match(await tooltipOf(page, ".isa .chosen"), /hits/);
  await page.$eval(".isa .list", (list) => list.scrollBy(0, 3));
  await settled(page);
  assert.ok(await page.isHidden("#tip"));
});

pageTest("names stay text", [SAMPLE, SAMPLE], {}, async (page, open) => {
  for (const view of ["summary", "kernels"]) {
    await open({ view });
    await assertShows(page, "main", HTML_NAME);
    assert.equal(await page.locator("body script").count(), 0);
  }
  assert.equal(await page.textContent("mark"), "simulated");
});

pageTest(
  "the theme outlasts the server, and the keys are listed",
  [SAMPLE],
  {},
  async (page, open) => {
    const background = () =>
      page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    await open({});
    assert.notEqual(await background(), DARK_PAGE);
    await press(page, "t");
    assert.equal(await background(), DARK_PAGE);

    // Another server has another port, and so is another origin.
    const other = await startViewer(SAMPLE);
    await act(page, page.goto(other.address));
    assert.equal(await background(), DARK_PAGE);
    await press(page, "?");
    await assertShows(page, "dialog", "Zoom to the selection");
    other.stop();
  },
);
