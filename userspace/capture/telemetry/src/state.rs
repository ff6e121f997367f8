//! Whether a GPU's sensors could be read.

/// Whether a GPU's sensors could be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// The sensors have been read.
    Awake,
    /// The GPU is suspended, and reading its sensors would wake it.
    Asleep,
    /// The file with this path has not answered.
    Late(String),
    /// The GPU's directory in sysfs is missing.
    Absent,
}

impl State {
    /// The name of every state.
    pub const NAMES: [&str; 4] = ["awake", "asleep", "late", "absent"];

    /// Returns the name that outputs use for the state.
    pub fn name(&self) -> &'static str {
        let [awake, asleep, late, absent] = Self::NAMES;
        match self {
            Self::Awake => awake,
            Self::Asleep => asleep,
            Self::Late(_) => late,
            Self::Absent => absent,
        }
    }
}
