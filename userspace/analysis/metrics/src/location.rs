//! A part of a GPU: a die, an engine, an array, a WGP, a CU or an instance of a block.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use pmu_core::topology::{Level, Place};

use crate::tensor::{Axis, Index};

/// A part of a GPU, named by its coordinates at some levels. With none it is the whole GPU.
///
/// The kernel's [`Place`] has a coordinate at every level, so it cannot tell engine 0 from the
/// whole GPU. A `Location` is a `Place` together with the levels that are named.
///
/// ```
/// use gpmu_metrics::Location;
/// use pmu_core::topology::Level;
///
/// // A location is written as the terms of an event are.
/// let array: Location = "se=1,sa=0".parse()?;
/// assert_eq!(array.get(Level::Sa), Some(0));
/// assert_eq!(array.get(Level::Wgp), None);
/// assert_eq!(array.only(&[Level::Xcc, Level::Se]).to_string(), "se=1");
/// assert_eq!(Location::WHOLE_GPU.to_string(), "");
///
/// // `SeriesKey::place` and `Event::coordinates` hold lists of pairs.
/// let pairs: Vec<(Level, u8)> = array.to_vec();
/// assert_eq!(pairs, [(Level::Se, 1), (Level::Sa, 0)]);
/// assert_eq!(Location::from(pairs.as_slice()), array);
///
/// // This is where the array's count goes in a tensor.
/// assert_eq!(array.index(), [0, 1, 0, 0, 0, 0]);
/// # Ok::<(), gpmu_metrics::ParseLocationError>(())
/// ```
///
/// The coordinates always come outermost level first, in whatever order they were given, and a
/// level that is given twice keeps the last. Locations sort as their lists of pairs do.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The coordinate at each of [`Level::ALL`], if that level is named.
    coordinates: [Option<u8>; Level::ALL.len()],
}

impl Location {
    /// The location that names no level.
    pub const WHOLE_GPU: Self = Self {
        coordinates: [None; Level::ALL.len()],
    };

    /// The unit that `levels` name and that holds `place`.
    pub fn new(place: Place, levels: &[Level]) -> Self {
        levels
            .iter()
            .map(|&level| (level, place.get(level)))
            .collect()
    }

    /// The unit that `levels` name and that holds the element of a tensor at `index`.
    pub fn from_index(index: Index, levels: &[Level]) -> Self {
        // A GPU has fewer than 256 units of a level inside one parent.
        let coordinate = |level| index[Axis::of(level) as usize] as u8;
        levels
            .iter()
            .map(|&level| (level, coordinate(level)))
            .collect()
    }

    /// Reads the coordinates among an event's terms, and passes over all other terms.
    pub fn from_terms(terms: &str) -> Self {
        terms.split(',').filter_map(parse_coordinate).collect()
    }

    /// Whether no level is named.
    pub fn is_whole_gpu(self) -> bool {
        self == Self::WHOLE_GPU
    }

    /// The coordinate at `level`, if that is named.
    pub fn get(self, level: Level) -> Option<u8> {
        self.coordinates[level as usize]
    }

    /// The location with the coordinate at `level` added or replaced.
    #[must_use]
    pub fn with(mut self, level: Level, coordinate: u8) -> Self {
        self.coordinates[level as usize] = Some(coordinate);
        self
    }

    /// The location without its coordinate at `level`.
    #[must_use]
    pub fn without(mut self, level: Level) -> Self {
        self.coordinates[level as usize] = None;
        self
    }

    /// The location with only those of its coordinates that are at `levels`.
    #[must_use]
    pub fn only(self, levels: &[Level]) -> Self {
        self.iter()
            .filter(|(level, _)| levels.contains(level))
            .collect()
    }

    /// The named levels with their coordinates, outermost first.
    pub fn iter(self) -> impl Iterator<Item = (Level, u8)> {
        Level::ALL
            .into_iter()
            .filter_map(move |level| Some((level, self.get(level)?)))
    }

    /// The pairs of [`Location::iter`] as a list.
    pub fn to_vec(self) -> Vec<(Level, u8)> {
        self.iter().collect()
    }

    /// The kernel's form, in which a level that is not named is 0.
    pub fn place(self) -> Place {
        let mut place = Place::default();
        for (level, coordinate) in self.iter() {
            place = place.with(level, coordinate);
        }
        place
    }

    /// The position in a tensor, in which an axis that is not named is 0.
    pub fn index(self) -> Index {
        let mut index = Index::default();
        for (level, coordinate) in self.iter() {
            index[Axis::of(level) as usize] = coordinate.into();
        }
        index
    }
}

impl FromIterator<(Level, u8)> for Location {
    fn from_iter<I: IntoIterator<Item = (Level, u8)>>(pairs: I) -> Self {
        let mut location = Self::WHOLE_GPU;
        for (level, coordinate) in pairs {
            location = location.with(level, coordinate);
        }
        location
    }
}

impl From<&[(Level, u8)]> for Location {
    fn from(pairs: &[(Level, u8)]) -> Self {
        pairs.iter().copied().collect()
    }
}

impl Ord for Location {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other.iter())
    }
}

impl PartialOrd for Location {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms: Vec<String> = self
            .iter()
            .map(|(level, coordinate)| format!("{}={coordinate}", level.name()))
            .collect();
        f.pad(&terms.join(","))
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Location({self})")
    }
}

/// A term of a location that is not a level with its coordinate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{term:?} is not a coordinate; write xcc, se, sa, wgp, cu or inst with a number: se=1")]
pub struct ParseLocationError {
    term: String,
}

/// Reads one term, such as `se=1`.
fn parse_coordinate(term: &str) -> Option<(Level, u8)> {
    let (name, number) = term.split_once('=')?;
    let level = Level::ALL.into_iter().find(|level| level.name() == name)?;
    Some((level, number.parse().ok()?))
}

impl FromStr for Location {
    type Err = ParseLocationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() {
            return Ok(Self::WHOLE_GPU);
        }
        text.split(',')
            .map(|term| parse_coordinate(term).ok_or(ParseLocationError { term: term.into() }))
            .collect()
    }
}
