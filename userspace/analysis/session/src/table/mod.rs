//! Typed tables, which are what every renderer is given.
//!
//! A [`Table`] has an [id](TableId) and [columns](Column). Each column has a name for programs, a
//! label for people, a [`Unit`] and a level of [`Detail`]. A renderer decides everything from the
//! id, the unit and the detail, and never from a name or a heading.
//!
//! A [`Schema`] makes a table from a list of structs:
//!
//! ```
//! use gpmu_session::table::{Detail, Schema, TableId, Unit, show};
//!
//! struct Copy {
//!     direction: &'static str,
//!     total_ns: u64,
//!     pid: Option<u32>,
//! }
//!
//! let mut schema = Schema::<Copy>::default();
//! schema.add("direction", Unit::Text, |copy| copy.direction);
//! schema.add("total_ns", Unit::Nanoseconds, |copy| copy.total_ns).label("total");
//! schema.add("pid", Unit::Identifier, |copy| copy.pid).detail(Detail::Hidden);
//!
//! let copy = Copy { direction: "to_host", total_ns: 3_110_000, pid: None };
//! let table = schema.table(TableId::Plain, [&copy]);
//! assert_eq!(table.visible_columns(), [0, 1]);
//! assert_eq!(show(&table.rows()[0].cells[1], table.columns()[1].unit), "3.11 ms");
//!
//! let json = serde_json::to_string(&table.records().next()).unwrap();
//! assert_eq!(json, r#"{"direction":"to_host","total_ns":3110000,"pid":null}"#);
//! ```

mod cell;
mod column;
mod id;
mod model;
mod names;
mod schema;
mod show;

pub use self::cell::Cell;
pub use self::column::{Bar, Column, Detail, Unit};
pub use self::id::TableId;
pub use self::model::{Link, Order, Orientation, Record, Row, Table, Trend};
pub use self::names::{kernel_labels, labels};
pub use self::schema::Schema;
pub use self::show::{LIST_SEPARATOR, NAME_WIDTH, clip, mark, show, show_column, show_numbers};
