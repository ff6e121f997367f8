//! The value in one cell of a table.

use gpmu_metrics::Quality;
use serde::{Serialize, Serializer};

/// An `f64` holds every whole number below this one exactly.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// The value in one cell. It is serialised as the plain JSON value.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    /// There is no value. A missing value is never shown as 0.
    #[default]
    Missing,
    /// Yes or no.
    Flag(bool),
    /// A whole number that is not negative.
    Integer(u64),
    /// A whole number below 0.
    Negative(i64),
    /// Any other number. `Cell::from` makes a whole `f64` an integer instead.
    Real(f64),
    /// Text, which may come from the user's files and is not escaped yet.
    Text(String),
    /// Several values, such as the three sides of a workgroup.
    List(Vec<Cell>),
    /// A value whose table has no column for its status, so that the cell itself is marked.
    Marked(Box<Cell>, Quality),
}

impl Cell {
    /// Returns the number in the cell, if it holds one.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Cell::Integer(number) => Some(*number as f64),
            Cell::Negative(number) => Some(*number as f64),
            Cell::Real(number) => Some(*number),
            Cell::Marked(cell, _) => cell.as_f64(),
            Cell::Missing | Cell::Flag(_) | Cell::Text(_) | Cell::List(_) => None,
        }
    }

    /// Returns the text in the cell, if it holds text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Cell::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns whether the cell tells a reader nothing: it is missing, empty, or a flag that is not
    /// set.
    pub fn is_blank(&self) -> bool {
        matches!(self, Cell::Missing | Cell::Flag(false)) || self.as_str() == Some("")
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Cell::Missing => serializer.serialize_none(),
            Cell::Flag(flag) => serializer.serialize_bool(*flag),
            Cell::Integer(number) => serializer.serialize_u64(*number),
            Cell::Negative(number) => serializer.serialize_i64(*number),
            Cell::Real(number) => serializer.serialize_f64(*number),
            Cell::Text(text) => serializer.serialize_str(text),
            Cell::List(cells) => cells.serialize(serializer),
            Cell::Marked(cell, _) => cell.serialize(serializer),
        }
    }
}

macro_rules! from_unsigned {
    ($($type:ty),*) => {$(
        impl From<$type> for Cell {
            fn from(number: $type) -> Self {
                Cell::Integer(number as u64)
            }
        }
    )*};
}

from_unsigned!(u8, u16, u32, u64, usize);

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        u64::try_from(number).map_or(Cell::Negative(number), Cell::Integer)
    }
}

impl From<i32> for Cell {
    fn from(number: i32) -> Self {
        Cell::from(i64::from(number))
    }
}

impl From<f64> for Cell {
    /// Counts are computed as `f64`, but JSON and CSV give a whole one without a fraction.
    fn from(number: f64) -> Self {
        if !number.is_finite() {
            Cell::Missing
        } else if number.fract() == 0.0 && number.abs() < EXACT_INTEGERS {
            Cell::from(number as i64)
        } else {
            Cell::Real(number)
        }
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Cell::Flag(flag)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Cell::Text(text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Cell::Text(text.to_owned())
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Cell::Missing, Into::into)
    }
}

impl<T: Into<Cell>> From<Vec<T>> for Cell {
    fn from(values: Vec<T>) -> Self {
        Cell::List(values.into_iter().map(Into::into).collect())
    }
}
