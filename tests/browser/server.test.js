// Tests the viewer's server without its page: its released fields, and what it refuses.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { test } from "node:test";
import {
  makeRecording,
  makeSample,
  scratchPath,
  startViewer,
} from "./harness.js";

const SAMPLE = makeSample("sample");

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
