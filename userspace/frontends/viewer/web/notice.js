/** The one message at the bottom of the page. It stays until the user closes it. */

import { button, element, fill, span } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Shows a message in place of any earlier one.
 * @param {...Child} children
 */
export function showNotice(...children) {
  const notice = element("#notice");
  fill(notice, span("", ...children), button("×", "Close", hideNotice));
  notice.hidden = false;
}

/** Hides the message. */
export function hideNotice() {
  element("#notice").hidden = true;
}
