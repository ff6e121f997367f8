//! Reading and writing the lists of 64-bit words that messages are made of.

use core::fmt::{self, Write};

/// The reason why a message is refused, as a clause in which "it" is the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad message: {}", self.0)
    }
}

#[cfg(not(MODULE))]
impl core::error::Error for Malformed {}

/// Takes words off the front of a message.
#[derive(Debug)]
pub struct Reader<'a>(&'a mut [u64]);

impl<'a> Reader<'a> {
    /// Makes a reader of `words`. They are mutable so that counts can be summed in place.
    pub fn new(words: &'a mut [u64]) -> Self {
        Self(words)
    }

    /// Takes the next `count` words. If there are fewer, it fails and leaves the reader empty.
    pub fn take(&mut self, count: usize) -> Result<&'a mut [u64], Malformed> {
        let Some((taken, rest)) = self.rest().split_at_mut_checked(count) else {
            return Err(Malformed("it is cut short"));
        };
        self.0 = rest;
        Ok(taken)
    }

    /// Takes the next word.
    pub fn word(&mut self) -> Result<u64, Malformed> {
        let taken = self.take(1)?;
        Ok(taken.first().copied().unwrap_or(0))
    }

    /// Takes the next word, which must fit the narrower type `T`.
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        T::try_from(self.word()?).map_err(|_| Malformed("a number is too large"))
    }

    /// Takes the next word as a flag, which is set unless the word is 0.
    pub(super) fn flag(&mut self) -> Result<bool, Malformed> {
        Ok(self.word()? != 0)
    }

    /// Takes all the words that are left.
    pub fn rest(&mut self) -> &'a mut [u64] {
        core::mem::take(&mut self.0)
    }

    /// Returns the words that are left, without taking them.
    pub(super) fn unread(&self) -> &[u64] {
        self.0
    }
}

/// A buffer that a message is written to, such as a `Vec<u64>` or a [`SliceSink`].
pub trait Sink {
    /// Appends all of `words`.
    fn all(&mut self, words: impl IntoIterator<Item = u64>);

    /// Appends one word.
    fn push_word(&mut self, word: u64) {
        self.all([word]);
    }
}

impl<T: Extend<u64>> Sink for T {
    fn all(&mut self, words: impl IntoIterator<Item = u64>) {
        self.extend(words);
    }
}

/// A [`Sink`] that needs no allocation. It drops the words that do not fit.
pub struct SliceSink<'a> {
    buffer: &'a mut [u64],
    len: usize,
}

impl<'a> SliceSink<'a> {
    /// Makes a sink that writes into `buffer`, from its start.
    pub fn new(buffer: &'a mut [u64]) -> Self {
        Self { buffer, len: 0 }
    }

    /// The words that have been written.
    pub fn written(&self) -> &[u64] {
        self.buffer.get(..self.len).unwrap_or_default()
    }
}

impl Extend<u64> for SliceSink<'_> {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, words: I) {
        let free = self.buffer.iter_mut().skip(self.len);
        for (destination, word) in free.zip(words) {
            *destination = word;
            self.len = self.len.saturating_add(1);
        }
    }
}

const MAX_TEXT_BYTES: usize = 256;
const BYTES_PER_WORD: usize = 8;

/// A line for the kernel's log, of at most 256 bytes. It ends at its first zero byte, and shows
/// every byte that is not printable ASCII as `?`.
#[derive(Clone, Copy, Debug)]
pub struct Text([u8; MAX_TEXT_BYTES]);

impl Text {
    /// Copies as much of `line` as fits.
    pub fn new(line: &str) -> Self {
        Self::from_bytes(line.bytes())
    }

    fn from_bytes(bytes: impl Iterator<Item = u8>) -> Self {
        let mut text = [0; MAX_TEXT_BYTES];
        for (destination, byte) in text.iter_mut().zip(bytes) {
            *destination = byte;
        }
        Self(text)
    }

    /// Writes the text with the first of every 8 bytes in the lowest bits of a word.
    pub(super) fn encode(&self, sink: &mut impl Sink) {
        for chunk in self.0.chunks(BYTES_PER_WORD) {
            let bytes = chunk.try_into().unwrap_or_default();
            sink.push_word(u64::from_le_bytes(bytes));
        }
    }

    pub(super) fn decode(words: &[u64]) -> Self {
        Self::from_bytes(words.iter().flat_map(|word| word.to_le_bytes()))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for byte in self.0 {
            match byte {
                0 => break,
                b' '..=b'~' => f.write_char(byte.into())?,
                _ => f.write_char('?')?,
            }
        }
        Ok(())
    }
}
