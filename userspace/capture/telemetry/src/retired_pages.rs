//! Counts the pages of VRAM that the driver has taken out of use.

/// The pages of VRAM that have had uncorrectable errors, by what has become of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RetiredPages {
    /// The pages that nothing can use any more.
    pub reserved: u64,
    /// The pages that are still in use, and will be reserved when they are freed.
    pub pending: u64,
    /// The pages that the driver could not reserve.
    pub failed: u64,
}

impl RetiredPages {
    /// Parses `gpu_vram_bad_pages`, which has a line such as `0x00000001 : 0x00001000 : R` for each
    /// page. The text is in lower case.
    pub(crate) fn parse(text: &str) -> Self {
        let mut pages = Self::default();
        for line in text.lines() {
            match line.rsplit(':').next().map(str::trim) {
                Some("r") => pages.reserved += 1,
                Some("p") => pages.pending += 1,
                Some("f") => pages.failed += 1,
                _ => {}
            }
        }
        pages
    }

    /// Returns the number of all the pages.
    pub fn total(self) -> u64 {
        self.reserved + self.pending + self.failed
    }
}
