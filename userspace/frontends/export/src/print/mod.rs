//! Typed tables and reports as text, Markdown, JSON and CSV.

mod diff;
mod layout;
pub mod markdown;
mod panels;
mod prose;
mod report;
mod section;
mod style;
mod writer;

pub use self::diff::DiffDocument;
pub use self::panels::panels_text;
pub use self::prose::fold;
pub(crate) use self::report::subject;
pub use self::report::{Extent, report_json, report_markdown, report_text};
pub use self::section::write_section;
pub use self::style::Screen;
pub use self::writer::{Format, TableWriter};
