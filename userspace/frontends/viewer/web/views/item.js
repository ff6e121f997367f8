/** The facts of one call, copy, scope or step. The Timeline and the Kernels view both show them. */

import { fact, make, span } from "../dom.js";
import { FORGET_PART } from "../fields.js";
import { link, linkTo, linkedText } from "../links.js";

/** @import { State } from "../fields.js" */
/** @import { ItemDetails } from "../routes.js" */

/**
 * Makes the list of an item's facts.
 * @param {ItemDetails} details
 */
export function itemFacts({ facts }) {
  const entries = facts.map(({ label, values }) => {
    const path = values.flatMap((value) => [" › ", linkedText(value)]).slice(1);
    return fact(label, ...path);
  });
  return make("dl", { className: "facts small" }, ...entries);
}

/**
 * Makes the links from a call to the kernel's previous and next, and to its thread trace.
 * @param {ItemDetails} details
 */
export function callLinks({ previous, next, trace }) {
  /** @type {(call: number | null, text: string) => HTMLElement | false} */
  const toCall = (call, text) =>
    call !== null && link(() => choosingCall(call), text);
  return span(
    "links",
    toCall(previous, "‹ Previous call"),
    toCall(next, "Next call ›"),
    trace && linkTo(trace, "Its thread trace"),
  );
}

/**
 * Returns the changes that choose another call of the kernel. It may be outside the chosen part.
 * @param {number} call
 * @returns {Partial<State>}
 */
function choosingCall(call) {
  return { ...FORGET_PART, call, gpus: "" };
}
