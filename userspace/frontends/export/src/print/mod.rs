//! Typed tables and reports as text, JSON and CSV.

mod layout;
mod prose;
mod report;
mod writer;

pub use self::prose::fold;
pub use self::report::{report_json, report_text};
pub use self::writer::{Format, TableWriter};
