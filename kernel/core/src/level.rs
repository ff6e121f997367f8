//! The levels of a GPU's hierarchy, and coordinates in it.

/// A level of the GPU's hierarchy, which is also a dimension that an event can select.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// A compute die.
    Xcc,
    /// A shader engine.
    Se,
    /// A shader array.
    Sa,
    /// A workgroup processor.
    Wgp,
    /// A compute unit.
    Cu,
    /// An L2 channel, or a GL1C instance.
    Inst,
}

impl Level {
    /// Every level, outermost first.
    pub const ALL: [Level; 6] = [
        Level::Xcc,
        Level::Se,
        Level::Sa,
        Level::Wgp,
        Level::Cu,
        Level::Inst,
    ];

    /// The name of the level's term in an event string.
    pub const fn name(self) -> &'static str {
        match self {
            Level::Xcc => "xcc",
            Level::Se => "se",
            Level::Sa => "sa",
            Level::Wgp => "wgp",
            Level::Cu => "cu",
            Level::Inst => "inst",
        }
    }
}

/// A coordinate for each level. Places sort by their outermost level first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place([u8; Level::ALL.len()]);

impl Place {
    /// The coordinate of `level`.
    pub fn get(self, level: Level) -> u8 {
        self.0.get(level as usize).copied().unwrap_or(0)
    }

    /// Returns the place with the coordinate of `level` replaced.
    pub fn with(mut self, level: Level, value: u8) -> Self {
        if let Some(coordinate) = self.0.get_mut(level as usize) {
            *coordinate = value;
        }
        self
    }

    /// Returns the place with the coordinates of `levels` kept, and all others 0.
    pub fn only(self, levels: &[Level]) -> Self {
        let mut place = Place::default();
        for &level in levels {
            place = place.with(level, self.get(level));
        }
        place
    }
}
