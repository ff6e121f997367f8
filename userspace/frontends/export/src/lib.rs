//! Profiles and reports in the formats of other programs, and for people.
//!
//! ```no_run
//! let profile = gpmu_profile::open("profile.gpmu".as_ref())?;
//! gpmu_export::perfetto::write(&profile, &[], std::fs::File::create("profile.pftrace")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod columns;
pub mod flame;
pub mod html;
pub mod parquet;
pub mod perfetto;
mod plot;
pub mod sections;
pub mod table;

/// Makes text stay text in HTML and SVG.
pub fn escape(text: &str) -> String {
    gpmu_text::harmless(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}
