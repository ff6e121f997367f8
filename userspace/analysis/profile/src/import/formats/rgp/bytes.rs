//! Reads little-endian fields from bytes that may be too short. A field that is missing is `None`.

/// The bytes of a file, a chunk or a record.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub(super) &'a [u8]);

impl<'a> Bytes<'a> {
    pub(super) fn len(self) -> usize {
        self.0.len()
    }

    pub(super) fn slice(self, offset: usize, length: usize) -> Option<Self> {
        self.0.get(offset..offset.checked_add(length)?).map(Self)
    }

    pub(super) fn u32_at(self, offset: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.0.get(offset..)?.first_chunk()?))
    }

    /// Reads a `u32` that is a size, a count or an offset. Sums of a few of these cannot overflow.
    pub(super) fn size_at(self, offset: usize) -> Option<usize> {
        Some(self.u32_at(offset)? as usize)
    }

    pub(super) fn u64_at(self, offset: usize) -> Option<u64> {
        Some(u64::from_le_bytes(*self.0.get(offset..)?.first_chunk()?))
    }

    /// Reads a 128-bit hash.
    pub(super) fn hash_at(self, offset: usize) -> Option<[u64; 2]> {
        Some([self.u64_at(offset)?, self.u64_at(offset + 8)?])
    }

    /// Reads the text in a field of `length` bytes, which ends at the first NUL if it has one.
    pub(super) fn text_at(self, offset: usize, length: usize) -> Option<String> {
        let Self(field) = self.slice(offset, length)?;
        let text = field.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text).into())
    }

    /// Returns `count` records of `size` bytes each, if they are all there.
    pub(super) fn records(
        self,
        offset: usize,
        size: usize,
        count: usize,
    ) -> Option<impl Iterator<Item = Self> + 'a> {
        if size == 0 {
            return None;
        }
        let Self(table) = self.slice(offset, size.checked_mul(count)?)?;
        Some(table.chunks(size).map(Self))
    }
}
