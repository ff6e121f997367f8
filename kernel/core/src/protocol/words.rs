//! Reading and writing lists of words.

use core::fmt::{self, Write};

/// What is wrong with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad message: {}", self.0)
    }
}

impl core::error::Error for Malformed {}

/// Takes words off the front of a message.
#[derive(Debug)]
pub struct Reader<'a>(&'a mut [u64]);

impl<'a> Reader<'a> {
    /// Reads `words`. They are mutable so that counts can be summed in place.
    pub fn new(words: &'a mut [u64]) -> Self {
        Self(words)
    }

    /// The next `count` words.
    pub fn take(&mut self, count: usize) -> Result<&'a mut [u64], Malformed> {
        let (taken, rest) = self
            .rest()
            .split_at_mut_checked(count)
            .ok_or(Malformed("it is cut short"))?;
        self.0 = rest;
        Ok(taken)
    }

    /// The next word.
    pub fn word(&mut self) -> Result<u64, Malformed> {
        Ok(self.take(1)?.first().copied().unwrap_or(0))
    }

    /// The next word, as a narrower number.
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        T::try_from(self.word()?).map_err(|_| Malformed("a number is too large"))
    }

    /// All that is left.
    pub fn rest(&mut self) -> &'a mut [u64] {
        core::mem::take(&mut self.0)
    }

    pub(super) fn peek(&self) -> &[u64] {
        self.0
    }
}

/// Where a message is written.
pub trait Sink {
    /// Appends words.
    fn all(&mut self, words: impl IntoIterator<Item = u64>);
}

impl<T: Extend<u64>> Sink for T {
    fn all(&mut self, words: impl IntoIterator<Item = u64>) {
        self.extend(words);
    }
}

/// A sink that needs no allocation. It drops what does not fit.
pub struct SliceSink<'a> {
    room: &'a mut [u64],
    len: usize,
}

impl<'a> SliceSink<'a> {
    /// Writes into `room`.
    pub fn new(room: &'a mut [u64]) -> Self {
        Self { room, len: 0 }
    }

    /// What has been written.
    pub fn written(&self) -> &[u64] {
        self.room.get(..self.len).unwrap_or_default()
    }
}

impl Extend<u64> for SliceSink<'_> {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, words: I) {
        for (place, word) in self.room.iter_mut().skip(self.len).zip(words) {
            *place = word;
            self.len += 1;
        }
    }
}

/// A line for the kernel's log: at most 256 bytes, and only printable ASCII when shown.
#[derive(Clone, Copy, Debug)]
pub struct Text([u8; 256]);

impl Text {
    /// The start of `line`.
    pub fn new(line: &str) -> Self {
        Self::from_bytes(line.bytes())
    }

    fn from_bytes(bytes: impl Iterator<Item = u8>) -> Self {
        let mut text = [0; 256];
        text.iter_mut()
            .zip(bytes)
            .for_each(|(place, byte)| *place = byte);
        Self(text)
    }

    pub(super) fn encode(&self, sink: &mut impl Sink) {
        sink.all(
            self.0
                .chunks(8)
                .map(|bytes| u64::from_le_bytes(bytes.try_into().unwrap_or_default())),
        );
    }

    pub(super) fn decode(words: &[u64]) -> Self {
        Self::from_bytes(words.iter().flat_map(|word| word.to_le_bytes()))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.0.into_iter().take_while(|&byte| byte != 0);
        bytes.try_for_each(|byte| {
            f.write_char(if (b' '..=b'~').contains(&byte) {
                byte.into()
            } else {
                '?'
            })
        })
    }
}
