/** The choice of a wave, a range of cycles and an iteration. */

import { ask, latest } from "./api.js";
import { button, make, select, span, fill } from "./dom.js";
import { go, state } from "./state.js";

/** @param {string} name @param {string} className @param {(value: number) => void} choose */
function field(name, className, choose) {
  const input = make("input", {
    type: "number",
    min: "0",
    className,
    ariaLabel: name,
  });
  input.onchange = () =>
    input.valueAsNumber >= 0 &&
    choose(Math.floor(Math.min(input.valueAsNumber, 1e14)));
  return input;
}

/** @param {import("./api.js").Status} status */
export function controls(status) {
  const [first, last] = status.trace?.span ?? [0, 0];
  const [place, passes] = [span("group"), span("faint")];
  const from = field("From cycle", "", (cycle) =>
    go({ from: cycle, to: Math.max(state.to ?? last, cycle + 1) }),
  );
  const to = field("To cycle", "", (cycle) =>
    go({
      from: Math.max(0, Math.min(state.from ?? first, cycle - 1)),
      to: Math.max(cycle, 1),
    }),
  );
  const iteration = field("Iteration", "short", (wanted) => step(wanted));
  let [shown, life] = [-1, [first, last]];

  /** @param {number} wanted */
  async function step(wanted) {
    const pass = await ask("pass", {
      iteration: Math.max(0, Math.min(wanted, 1e9)),
      line: state.line,
    });
    passes.textContent = pass ? `of ${pass.count}` : "no loop";
    if (pass) go({ iteration: pass.iteration, from: pass.from, to: pass.to });
  }

  /** The first step shows the iteration that is chosen. @param {number} by */
  const stepBy = (by) => step(state.iteration + (passes.textContent ? by : 0));

  const showWave = latest(async () => {
    if (shown === state.wave || !status.trace?.has_waves) return;
    shown = state.wave;
    const { wave, engines, simds, slots, ids } = await ask("wave");
    const choose = async (/** @type {object} */ change) => {
      const found = await ask("wave", {
        se: wave.se,
        simd: wave.simd,
        slot: wave.slot,
        id: wave.id,
        ...change,
        wave: null,
      });
      go({ wave: found.wave.wave, se: null, cu: null });
    };
    /** @type {(label: string, name: string, values: number[]) => HTMLElement} */
    const choice = (label, name, values) =>
      select(
        label,
        values.map((value) => [value, `${value}`]),
        wave[name],
        (value) => choose({ [name]: Number(value) }),
      );
    const id = Object.assign(
      field("Wave id", "short", (wanted) =>
        choose({ id: Math.min(wanted, ids - 1) }),
      ),
      { value: wave.id, max: ids - 1 },
    );
    life = [wave.begin, wave.end];
    fill(
      place,
      choice("SE", "se", engines),
      choice("SIMD", "simd", simds),
      choice("Slot", "slot", slots),
      make("label", {}, "Wave", id),
    );
  });

  const whole = button("All", "Show the whole trace", () =>
    go({ from: null, to: null }),
  );
  const ofWave = status.trace?.has_waves && [
    button("Wave", "Show the chosen wave", () =>
      go({ from: life[0], to: life[1] }),
    ),
    span(
      "group",
      make("label", {}, "Iteration", iteration),
      button("‹", "Previous iteration", () => stepBy(-1)),
      button("›", "Next iteration", () => stepBy(1)),
      passes,
    ),
  ];
  return {
    elements: [
      ofWave && place,
      span(
        "group",
        make("label", {}, "Cycles", from),
        make("label", {}, "to", to),
        whole,
        ofWave && ofWave[0],
      ),
      ofWave && ofWave[1],
    ],
    stepBy,
    update() {
      [from.valueAsNumber, to.valueAsNumber, iteration.valueAsNumber] = [
        state.from ?? first,
        state.to ?? last,
        state.iteration,
      ];
      showWave();
    },
  };
}
