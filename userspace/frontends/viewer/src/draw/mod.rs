//! Reduces a capture to the pixels of a timeline.
//!
//! A capture can hold millions of events, and the page asks again on every pan and zoom. So the
//! events are indexed once, by running sums, and the time that an answer takes then depends on the
//! number of pixels and hardly on the number of events. There are three such indexes:
//!
//! - a [`strip::Strip`] says what the waves of one wave slot were doing;
//! - a [`track::Track`] holds named spans, such as dispatches or the lifetimes of waves;
//! - a [`curve::Curve`] holds a value over time, such as a counter's rate.
//!
//! Each is sampled for a [`window::Window`] and sent to the page as a [`row::Row`]. A
//! [`row_list::RowList`] draws only the rows that are on screen.

pub(crate) mod colour;
pub(crate) mod curve;
pub(crate) mod parallel;
pub(crate) mod plots;
pub(crate) mod row;
pub(crate) mod row_list;
pub(crate) mod strip;
pub(crate) mod track;
pub(crate) mod waves;
pub(crate) mod window;
