/** The loads that the chosen wait waited for, or the waits for the chosen load. */

import { ask, shared } from "../api.js";
import { state } from "../state.js";

/** @import { Partner, Waits } from "../routes.js" */

/** @type {() => Promise<Waits>} */
export const loadWaits = shared(
  () => [state.line],
  async () =>
    state.line === null
      ? { awaited: [], waits: [] }
      : ask("waits", { line: state.line }),
);

/**
 * Returns the instructions that some of a stall is blamed on. A wait that never stalled blames
 * none, and then all are returned.
 * @param {Partner[]} partners
 */
export function blamed(partners) {
  const withStall = partners.filter(({ stall }) => stall > 0);
  return withStall.length > 0 ? withStall : partners;
}

/**
 * Returns one instruction's percentage of the stall of some, or null if there was no stall.
 * @param {Partner} partner
 * @param {Partner[]} partners
 */
export function stallPercent({ stall }, partners) {
  const total = partners.reduce((sum, each) => sum + each.stall, 0);
  return total > 0 ? (100 * stall) / total : null;
}
