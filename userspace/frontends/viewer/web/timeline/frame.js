/** The parts of a timeline that are elements, and not paint: its headings and its legend. */

import { make, span } from "../dom.js";
import { withEntry } from "../fields.js";
import { linkTo } from "../links.js";
import { LETTER_COLOURS, swatch } from "../palette.js";
import { navigate, state } from "../state.js";
import { HEADING_HEIGHT } from "./layout.js";

/** @import { TimelineRows } from "../routes.js" */
/** @import { PlacedRow } from "./layout.js" */

/**
 * Makes the heading of the group that a row starts. It is a button that folds and unfolds it.
 * @param {PlacedRow} placed
 */
export function groupHeading({ row, top }) {
  const { group, is_folded: isFolded } = row;
  const heading = make(
    "button",
    {
      className: "heading",
      ariaExpanded: String(!isFolded),
      css: { top: `${top - HEADING_HEIGHT}px` },
    },
    group,
  );
  heading.onclick = () =>
    navigate({
      fold: withEntry(state.fold, group, !isFolded),
      unfold: withEntry(state.unfold, group, isFolded),
    });
  return heading;
}

/**
 * Makes the entries of the legend, and the notes after them.
 * @param {TimelineRows} answer
 * @param {boolean} hasGaps Whether any plot has had a time without a value.
 */
export function legendEntries(answer, hasGaps) {
  const entries = answer.legend.map(([letter, text], index) => {
    const destination = answer.legend_links[index];
    const meaning = destination ? linkTo(destination, text) : text;
    return swatch(LETTER_COLOURS[letter], meaning);
  });
  if (hasGaps) {
    const stripes = make("i", { className: "swatch stripes" });
    entries.push(span("", stripes, "not measured, or not defined"));
  }
  return entries;
}
