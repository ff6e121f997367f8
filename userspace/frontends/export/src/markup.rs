//! Keeping the user's text from being read as markup.

/// Makes text stay text in HTML and SVG, both between tags and in attributes.
pub fn escape(text: &str) -> String {
    gpmu_text::escape_control(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}
