/** The report of the open capture, and the finding whose evidence the page is showing. */

import { ask, shared, whenChanged } from "./api.js";
import { button, div, element, fill, make, span } from "./dom.js";
import { link, linkedText } from "./links.js";
import { navigate, state } from "./state.js";

/** Returns the report. The server is asked once for each capture and run. */
export const loadSummary = shared(
  () => [],
  () => ask("summary"),
);

/** Returns the finding that the user has followed to the open view, if there is one. */
export async function followedFinding() {
  const index = state.finding;
  return index === null ? undefined : (await loadSummary()).findings[index];
}

/** Shows that finding above the view, so that its sentences stand beside their evidence. */
export const updateFindingBanner = whenChanged(
  () => [state.capture, state.finding],
  async () => {
    const number = (state.finding ?? 0) + 1;
    const finding = await followedFinding();
    const banner = element("#finding");
    banner.hidden = !finding;
    if (!finding) {
      return;
    }
    const toSummary = () => ({ view: "summary", finding: null, section: "" });
    fill(
      banner,
      div(
        "grow",
        link(toSummary, `Finding ${number}`),
        make("b", {}, ` ${finding.title}. `),
        span("", ...finding.linked_evidence.map(linkedText)),
      ),
      button("×", "Close the finding", () => navigate({ finding: null })),
    );
  },
);
