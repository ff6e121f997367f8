//! An event, which is one execution of one instruction by one wave.

/// An event keeps its site in this many low bits of a word, and its time in the rest.
const SITE_BITS: u32 = 22;
/// An event keeps its category in this many low bits of a word, and its stall in the rest.
const CATEGORY_BITS: u32 = 4;

/// The latest cycle that an [`Event`] can hold, which is over half an hour. Decoding stops there.
pub const MAX_TIME: u64 = u64::MAX >> SITE_BITS;
/// The highest site that an event can hold. It is also the mask of the site's bits.
pub(crate) const MAX_SITE: u32 = (1 << SITE_BITS) - 1;
/// The site of an event whose address is not known.
pub(crate) const NO_SITE: u32 = 0;
const MAX_STALL: u64 = (u32::MAX >> CATEGORY_BITS) as u64;

/// The kind of an instruction, as the hardware reports it. The variants have rocprofv3's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Category {
    /// The category is not known.
    #[default]
    None,
    /// Scalar memory.
    Smem,
    /// Scalar ALU.
    Salu,
    /// Vector memory.
    Vmem,
    /// Flat memory, and on gfx9 also global memory.
    Flat,
    /// Local data share.
    Lds,
    /// Vector ALU, including matrix instructions.
    Valu,
    /// A branch that was taken.
    Jump,
    /// A branch that was not taken.
    Next,
    /// An instruction that goes to no execution unit: a wait, a barrier or a no-op.
    Immediate,
    /// The time in a trap handler, or switched out.
    Context,
    /// A message, or the end of the program.
    Message,
    /// Ray tracing.
    Bvh,
}

impl Category {
    /// Every category, in order of number.
    pub const ALL: [Self; 13] = {
        use Category::*;
        [
            None, Smem, Salu, Vmem, Flat, Lds, Valu, Jump, Next, Immediate, Context, Message, Bvh,
        ]
    };

    /// Returns the category with this number of rocprofv3's, or else [`Category::None`].
    #[inline]
    pub fn from_number(number: u32) -> Self {
        Self::ALL.get(number as usize).copied().unwrap_or_default()
    }

    /// Returns the name that outputs use for the category.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Smem => "smem",
            Self::Salu => "salu",
            Self::Vmem => "vmem",
            Self::Flat => "flat",
            Self::Lds => "lds",
            Self::Valu => "valu",
            Self::Jump => "jump",
            Self::Next => "next",
            Self::Immediate => "immed",
            Self::Context => "context",
            Self::Message => "msg",
            Self::Bvh => "bvh",
        }
    }
}

/// One execution of an instruction, packed into 16 bytes.
///
/// ```text
/// time             issued             end
///  |----- stall -----|                 |
///  |------------- duration ------------|
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    time_and_site: u64,
    duration: u32,
    stall_and_category: u32,
}

impl Event {
    /// Creates an event without a site. `time` must not exceed [`MAX_TIME`]. A duration or a stall
    /// that is too large is cut to the largest that fits.
    #[inline]
    pub fn new(time: u64, duration: u64, stall: u64, category: Category) -> Self {
        let stall = stall.min(MAX_STALL) as u32;
        Self {
            time_and_site: time << SITE_BITS,
            duration: duration.min(u32::MAX.into()) as u32,
            stall_and_category: (stall << CATEGORY_BITS) | category as u32,
        }
    }

    /// Returns this event with another [site](Self::site). A site that is too large becomes 0.
    #[inline]
    pub fn with_site(self, site: u32) -> Self {
        let site = if site <= MAX_SITE { site } else { NO_SITE };
        Self {
            time_and_site: (self.time_and_site & !u64::from(MAX_SITE)) | u64::from(site),
            ..self
        }
    }

    /// Returns this event moved `cycles` later, but not past [`MAX_TIME`].
    #[inline]
    pub fn delayed(self, cycles: u64) -> Self {
        let time = self.time().saturating_add(cycles).min(MAX_TIME);
        Self {
            time_and_site: (time << SITE_BITS) | u64::from(self.site()),
            ..self
        }
    }

    /// Returns this event with the duration that makes it end at `end`.
    pub(crate) fn ending_at(self, end: u64) -> Self {
        Self {
            duration: end.saturating_sub(self.time()).min(u32::MAX.into()) as u32,
            ..self
        }
    }

    /// Returns the cycle in which the wave first tried to issue the instruction.
    #[inline]
    pub fn time(self) -> u64 {
        self.time_and_site >> SITE_BITS
    }

    /// Returns the stall, plus the cycles that the instruction took to issue (on gfx9) or to
    /// execute (on later chips). The latency of memory is not included: it shows on the wait.
    #[inline]
    pub fn duration(self) -> u32 {
        self.duration
    }

    /// Returns the cycles in which the instruction could not issue.
    #[inline]
    pub fn stall(self) -> u32 {
        self.stall_and_category >> CATEGORY_BITS
    }

    /// Returns the cycle in which the instruction issued.
    #[inline]
    pub fn issued(self) -> u64 {
        self.time() + u64::from(self.stall())
    }

    /// Returns the first cycle after the event.
    #[inline]
    pub fn end(self) -> u64 {
        self.time() + u64::from(self.duration)
    }

    /// Returns the kind of the instruction.
    #[inline]
    pub fn category(self) -> Category {
        Category::from_number(self.category_number())
    }

    /// Returns whether the event is an instruction, and not a trap or a context switch.
    #[inline]
    pub fn is_instruction(self) -> bool {
        self.category_number() != Category::Context as u32
    }

    /// Returns the number of the category, without the range check of [`Self::category`].
    #[inline]
    pub(crate) fn category_number(self) -> u32 {
        self.stall_and_category & ((1 << CATEGORY_BITS) - 1)
    }

    /// Returns which instruction this was, as an index into
    /// [`Summary::sites`](crate::Summary::sites). It is 0 if the instruction is not known.
    #[inline]
    pub fn site(self) -> u32 {
        self.time_and_site as u32 & MAX_SITE
    }
}
