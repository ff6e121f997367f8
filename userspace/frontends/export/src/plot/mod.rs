//! The pictures of the HTML report, as SVG. Their colours come from the page's style sheet.
//!
//! A kernel has the same colour in every picture: that of its rank in the report.

mod balance;
mod channels;
mod kernel_times;
mod resident_waves;
mod roofline;
mod shapes;
mod timeline;

pub(crate) use self::balance::balance;
pub(crate) use self::channels::channels;
pub(crate) use self::kernel_times::kernel_times;
pub(crate) use self::resident_waves::resident_waves;
pub(crate) use self::roofline::roofline;
pub(crate) use self::timeline::timeline;
