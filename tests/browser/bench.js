// The viewer at ten million events: its first picture, its answers to pans and zooms, and the page's memory.

import { launch, rows, sample, serve, settled } from "./harness.js";

const VIEWS = ["unit", "pipes", "global", "counters", "code", "hotspots"];
const MOVES = `${"w".repeat(9)}${"d".repeat(15)}${"w".repeat(18)}${"a".repeat(15)}${"s".repeat(27)}`;
const browser = await launch();
const percentile = (values) =>
  values.sort((a, b) => a - b)[Math.floor(0.95 * values.length)];
let met = true;

async function measure(folder) {
  const page = await browser.newPage({
    viewport: { width: 1600, height: 900 },
  });
  await page.addInitScript(() =>
    addEventListener("drawn", ({ detail }) =>
      (globalThis.drawn ??= []).push(detail),
    ),
  );
  const started = performance.now();
  const server = await serve(folder);
  await page.goto(server.address);
  await page.waitForFunction(() => globalThis.drawn);
  const picture = performance.now() - started;
  await settled(page);
  console.log(
    `${rows("trace", "runs", folder)[0].events} events: first picture after ${picture.toFixed(0)} ms (target 2000), findings after ${(performance.now() - started).toFixed(0)} ms`,
  );
  met &&= picture < 2000;
  for (const view of VIEWS) {
    await page.goto(`${server.address}#view=${view}`);
    await settled(page);
    const [answers, drawn] = await page.evaluate(async (moves) => {
      const answers = [];
      globalThis.drawn = [];
      for (const key of moves) {
        performance.clearResourceTimings();
        document.body.dispatchEvent(
          new KeyboardEvent("keydown", { key, bubbles: true }),
        );
        for (
          let quiet = 0;
          quiet < 3;
          quiet = document.body.ariaBusy === "false" ? quiet + 1 : 0
        )
          await new Promise(requestAnimationFrame);
        answers.push(
          Math.max(
            0,
            ...performance
              .getEntriesByType("resource")
              .map(({ duration }) => duration),
          ),
        );
      }
      return [answers, globalThis.drawn];
    }, MOVES);
    console.log(
      `  ${view}: at the 95th percentile, answered in ${percentile(answers).toFixed(1)} ms (target 16), and its timeline drawn in ${percentile(drawn).toFixed(1)} ms`,
    );
    met &&= percentile(answers) < 16;
  }
  const heap = await page.evaluate(
    () => (globalThis.gc(), performance.memory.usedJSHeapSize / 2 ** 20),
  );
  console.log(`  the page's heap: ${heap.toFixed(1)} MiB`);
  await page.close();
  server.stop();
  return heap;
}

const small = await measure(sample("small"));
const large = await measure(
  sample("large", "--rounds", "28", "--iterations", "290"),
);
await browser.close();
process.exitCode = met && large < 1.5 * small ? 0 : 1;
