//! What commands print. Data goes to stdout or to a file, and everything else to stderr.
//!
//! A command builds a [`Table`](gpmu_session::table::Table), usually from a `Schema`, and hands it
//! to [`print_table`]. One that prints rows as they come uses [`Format::writer`].

mod files;
mod messages;
mod progress;
mod spool;
mod stdout;
mod tables;
mod terminal;

pub(crate) use self::files::{Destination, has_extension, open_stream};
pub(crate) use self::messages::{count_repeated_warnings, say, warn, warn_of_run};
pub(crate) use self::progress::{end_progress, show_progress};
pub(crate) use self::spool::Spool;
pub(crate) use self::stdout::{Stdout, ignore_closed_pipe, is_closed_pipe, stdout};
pub(crate) use self::tables::{Format, print_labelled, print_table, simulated_column};
pub(crate) use self::terminal::{screen_of, searchable_screen, stdout_screen};
