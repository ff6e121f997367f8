//! Collects the rows of a timeline in their groups, and draws only those that are on screen.
//!
//! The page needs the label of every row, to lay them out. So a row that is scrolled away is sent,
//! but without its pixels. A group that is folded is sent as one row.

use serde::Deserialize;
use ts_rs::TS;

use super::parallel;
use super::row::Row;

/// Which rows of a timeline the user can see. Without these fields, all rows are drawn.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(crate) struct RowChoice {
    /// The index of the first row to draw, and of the row after the last.
    visible: Option<[usize; 2]>,
    /// The headings of the groups that the user has folded.
    folded: Vec<String>,
    /// The headings of the groups that the user has unfolded.
    unfolded: Vec<String>,
}

/// How a group looks until the user folds or unfolds it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    Open,
    Folded,
}

type Draw<'a> = Box<dyn FnOnce(Row) -> Row + Send + 'a>;

/// A row, and what draws it if it is on screen.
struct PendingRow<'a> {
    row: Row,
    draw: Option<Draw<'a>>,
}

/// The rows of one answer.
pub(crate) struct RowList<'a> {
    choice: &'a RowChoice,
    rows: Vec<PendingRow<'a>>,
    /// The heading of the group that rows are being added to, unless that is folded.
    open_group: Option<String>,
}

impl<'a> RowList<'a> {
    pub(crate) fn new(choice: &'a RowChoice) -> Self {
        Self {
            choice,
            rows: Vec::new(),
            open_group: None,
        }
    }

    /// Starts a group, and returns whether it is open. The rows of a folded one are ignored.
    pub(crate) fn start_group(&mut self, heading: impl Into<String>, default: Fold) -> Fold {
        let heading = heading.into();
        let choice = self.choice;
        // A client that cannot scroll cannot unfold either.
        let starts_folded = default == Fold::Folded && choice.visible.is_some();
        let is_folded = choice.folded.contains(&heading)
            || (starts_folded && !choice.unfolded.contains(&heading));
        if !is_folded {
            self.open_group = Some(heading);
            return Fold::Open;
        }
        self.open_group = None;
        let row = Row {
            group: heading,
            is_folded: true,
            ..Row::default()
        };
        self.rows.push(PendingRow { row, draw: None });
        Fold::Folded
    }

    /// Returns the index that the next row gets.
    pub(crate) fn next_index(&self) -> usize {
        self.rows.len()
    }

    /// Returns whether the next row will be drawn.
    pub(crate) fn is_next_visible(&self) -> bool {
        let is_in_view = |[first, end]: [usize; 2]| (first..end).contains(&self.next_index());
        self.open_group.is_some() && self.choice.visible.is_none_or(is_in_view)
    }

    /// Adds a row to the group. `draw` gives it its pixels, if it is on screen.
    pub(crate) fn add(&mut self, mut row: Row, draw: impl FnOnce(Row) -> Row + Send + 'a) {
        let Some(heading) = &self.open_group else {
            return;
        };
        row.group.clone_from(heading);
        let mut pending = PendingRow { row, draw: None };
        if self.is_next_visible() {
            pending.draw = Some(Box::new(draw));
        }
        self.rows.push(pending);
    }

    /// Draws the rows, on all cores.
    pub(crate) fn finish(self) -> Vec<Row> {
        parallel::map(self.rows, |PendingRow { row, draw }| match draw {
            Some(draw) => draw(row),
            None => row,
        })
    }
}
