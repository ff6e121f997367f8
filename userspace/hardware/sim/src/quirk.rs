//! The ways in which a simulated GPU, or its machine, can be set up differently.

use pmu_core::block::Block;

/// A property that some real GPUs have, or may turn out to have. It lasts from when it is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quirk {
    /// The GPU is an SR-IOV virtual function.
    VirtualFunction,
    /// Four of the die's L2 channels are fused off, and the others keep their positions.
    FusedL2,
    /// The user has set the power level to `manual`.
    ManualPower,
    /// amdgpu's `enforce_isolation` is on.
    Isolation,
    /// A job that has XNACK on is using the GPU.
    XnackJob,
    /// The GPU changes between one partition and eight. KFD refuses while it has any client.
    Repartition,
    /// The memory has had one more error that ECC corrected.
    CorrectableError,
    /// The memory has had one more error that ECC could not correct, and its page is retired.
    UncorrectableError,
    /// One XGMI link is down.
    XgmiDown,
    /// Every counter of this block reads 0.
    Silent(Block),
}

impl Quirk {
    /// Every quirk, under its name on the command line.
    pub const ALL: &[(&str, Quirk)] = &[
        ("virtual-function", Quirk::VirtualFunction),
        ("fused-l2", Quirk::FusedL2),
        ("manual-power", Quirk::ManualPower),
        ("isolation", Quirk::Isolation),
        ("xnack-job", Quirk::XnackJob),
        ("repartition", Quirk::Repartition),
        ("correctable-error", Quirk::CorrectableError),
        ("uncorrectable-error", Quirk::UncorrectableError),
        ("xgmi-down", Quirk::XgmiDown),
        ("silence-grbm", Quirk::Silent(Block::Grbm)),
        ("silence-cpc", Quirk::Silent(Block::Cpc)),
        ("silence-cpf", Quirk::Silent(Block::Cpf)),
        ("silence-spi", Quirk::Silent(Block::Spi)),
        ("silence-sq", Quirk::Silent(Block::Sq)),
        ("silence-sqg", Quirk::Silent(Block::Sqg)),
        ("silence-ta", Quirk::Silent(Block::Ta)),
        ("silence-td", Quirk::Silent(Block::Td)),
        ("silence-tcp", Quirk::Silent(Block::Tcp)),
        ("silence-gl1c", Quirk::Silent(Block::Gl1c)),
        ("silence-gl2c", Quirk::Silent(Block::Gl2c)),
        ("silence-tcc", Quirk::Silent(Block::Tcc)),
    ];

    /// Whether the quirk is of a whole PCI device, so that it is given to only one partition.
    pub(crate) fn is_of_package(self) -> bool {
        matches!(
            self,
            Self::CorrectableError | Self::UncorrectableError | Self::XgmiDown
        )
    }

    /// Returns the quirk with this name, in upper or lower case.
    pub fn by_name(name: &str) -> Option<Quirk> {
        let mut quirks = Self::ALL.iter();
        let (_, quirk) = quirks.find(|(known_name, _)| known_name.eq_ignore_ascii_case(name))?;
        Some(*quirk)
    }
}
