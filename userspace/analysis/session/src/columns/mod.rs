//! The columns of every table that a session gives.
//!
//! Each function returns the [`Schema`](crate::table::Schema) of one row type of `gpmu_analysis`.
//! The names and their order are released as JSON and CSV. The help texts are what the manual's
//! reference of columns is generated from.

pub(crate) mod breakdown;
pub(crate) mod changes;
pub(crate) mod groups;
pub(crate) mod instructions;
pub(crate) mod kernels;
pub(crate) mod panels;
#[cfg(test)]
mod reference;
pub(crate) mod run;
pub(crate) mod waves;
pub(crate) mod word;
