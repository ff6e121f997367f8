//! What commands print. Data goes to stdout or to a file, and everything else to stderr.
//!
//! A command builds a [`Table`](gpmu_session::table::Table), usually from a `Schema`, and hands it
//! to [`print_table`]. One that prints rows as they come uses [`Format::writer`].

mod files;
mod messages;
mod tables;
mod terminal;

pub(crate) use self::files::{destination, has_extension, refuse_existing, write_whole};
pub(crate) use self::messages::{say, warn};
pub(crate) use self::tables::{Format, print_labelled, print_table, simulated_column};
pub(crate) use self::terminal::{screen_of, searchable_screen, stdout_screen};
