//! Typed tables and reports as text, JSON and CSV.

mod layout;
mod panels;
mod prose;
mod report;
mod section;
mod style;
mod writer;

pub use self::panels::panels_text;
pub use self::prose::fold;
pub(crate) use self::report::subject;
pub use self::report::{Extent, report_json, report_text};
pub use self::section::write_section;
pub use self::style::Screen;
pub use self::writer::{Format, TableWriter};
