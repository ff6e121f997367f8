//! The pictures of the HTML report, as SVG. Their colours come from the page's style sheet.
//!
//! A kernel has the same colour in every picture: that of its rank in the report.

mod balance;
mod kernel_times;
mod roofline;
mod shapes;
mod timeline;

pub(crate) use self::balance::balance;
pub(crate) use self::kernel_times::kernel_times;
pub(crate) use self::roofline::roofline;
pub(crate) use self::timeline::timeline;
