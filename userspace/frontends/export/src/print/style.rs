//! How wide text for people may be, and whether it has colour.

use anstyle::{AnsiColor, Style};

pub(super) const HEADING: Style = Style::new().bold();
pub(super) const QUIET: Style = Style::new().dimmed();
pub(super) const BAR: Style = AnsiColor::Cyan.on_default();
pub(super) const GAIN: Style = AnsiColor::Green.on_default();
pub(super) const CAUTION: Style = AnsiColor::Yellow.on_default();

/// Where text for people goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    /// The number of columns. Without one, lines are as long as they need to be.
    pub width: Option<usize>,
    /// Whether escape sequences for colours may be written.
    pub has_colour: bool,
}

impl Screen {
    /// Returns `text` in a style, if the screen has colour.
    pub(super) fn paint(self, style: Style, text: &str) -> String {
        if self.has_colour && !text.is_empty() {
            format!("{style}{text}{style:#}")
        } else {
            text.to_owned()
        }
    }
}
