//! The frame of a pane and the legend, which both views of `top` have.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};

/// The columns, or the lines, that a pane's border takes.
pub(super) const BORDERS: u16 = 2;

pub(super) fn pane(title: &str) -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Style::new().dark_gray())
        .title(Span::styled(format!(" {title} "), Style::reset().bold()))
}

/// Returns the last line of the screen, which gives the meaning of each key or mark.
pub(super) fn legend(entries: &[(&str, &str)]) -> Line<'static> {
    let mut line = Line::default();
    for (key, meaning) in entries {
        line.push_span(format!(" {key} ").bold());
        line.push_span(format!("{meaning} ").dim());
    }
    line
}
