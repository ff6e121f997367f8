//! The rows and fields of a block of CSV.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use wide::u8x16;

const QUOTE: Option<u8> = Some(b'"');
/// The most bytes in a field after its first line.
pub(super) const MAX_FIELD_OF_LINES: usize = 64 << 10;
/// A timestamp in scientific notation needs so many digits to tell microseconds after a day's uptime.
const LEAST_DIGITS: usize = 13;

/// A column whose text may have quotes that are not doubled, in a table of so many columns.
#[derive(Clone, Copy)]
pub(super) struct FreeText {
    pub(super) column: usize,
    pub(super) width: usize,
}

/// The places of separators, quotes and line ends, found 64 bytes at a time.
#[derive(Clone, Copy)]
struct Marks<'a> {
    block: &'a [u8],
    separator: u8,
    /// The first byte that has not been looked at, and a bit for each mark in the 64 before it.
    next: usize,
    bits: u64,
}

#[inline(never)]
fn find_marks(bytes: &[u8], separator: u8) -> u64 {
    let mut padded = [0; 64];
    let chunk = bytes.first_chunk::<64>().unwrap_or_else(|| {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    });
    (0..4).fold(0, |bits, part| {
        let bytes = u8x16::new(std::array::from_fn(|index| chunk[16 * part + index]));
        let is = |mark| bytes.cmp_eq(u8x16::splat(mark));
        bits | (u64::from((is(separator) | is(b'"') | is(b'\n')).move_mask() as u16) << (16 * part))
    })
}

impl Marks<'_> {
    /// The next one, or the end of the block.
    #[inline(always)]
    fn next(&mut self) -> usize {
        while self.bits == 0 {
            let Some(rest) = self.block.get(self.next..) else {
                return self.block.len();
            };
            (self.bits, self.next) = (find_marks(rest, self.separator), self.next + 64);
        }
        let at = self.next - 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        at
    }

    /// Whether a field can end before this place.
    #[inline(always)]
    fn is_field_end(&self, at: usize) -> bool {
        let next = self.block[at..]
            .iter()
            .find(|&&byte| byte != b' ' && byte != b'\r');
        next.is_none_or(|&byte| byte == self.separator || byte == b'\n')
    }

    /// The end of the content of a quoted field: its closing quote, or if it has none the end of its line.
    ///
    /// A quote that is neither doubled nor at the end of a field is text. A field goes on over lines only
    /// if it is well formed, so that a stray quote costs one row and not all that follow.
    #[inline(always)]
    fn closing_quote(&mut self) -> usize {
        loop {
            let before = *self;
            let at = self.next();
            match self.block[at..] {
                [b'"', next, ..] if next == self.separator => return at,
                [b'"', b'"', ..] => _ = self.next(),
                [b'"', ..] if self.is_field_end(at + 1) => return at,
                [b'\n', ..] => {
                    let (end, marks) = self.closing_quote_on_later_line(at).unwrap_or((at, before));
                    *self = marks;
                    return end;
                }
                [] => return at,
                _ => {}
            }
        }
    }

    /// That quote, and the marks after it. It takes a copy, so that the caller's can stay in registers.
    #[cold]
    fn closing_quote_on_later_line(mut self, line_end: usize) -> Option<(usize, Self)> {
        loop {
            let at = self.next();
            match self.block[at..] {
                _ if at - line_end > MAX_FIELD_OF_LINES => return None,
                [b'"', b'"', ..] => _ = self.next(),
                [b'"', ..] => return self.is_field_end(at + 1).then_some((at, self)),
                [] => return None,
                _ => {}
            }
        }
    }
}

/// The number in the first 1 to 8 of these bytes, if they are all digits.
#[inline(always)]
fn digits(bytes: &[u8; 8], count: usize) -> Option<u64> {
    let each = |byte| u64::from_le_bytes([byte; 8]);
    let word = (u64::from_le_bytes(*bytes) ^ each(b'0')) << (64 - 8 * count);
    if (word | word.wrapping_add(each(6))) & each(0xf0) != 0 {
        return None;
    }
    // Neighbours join into numbers of two, four and then eight digits.
    let word = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
    let word = (word * 100 + (word >> 16)) & 0x0000_ffff_0000_ffff;
    Some((word & 0xffff) * 10_000 + (word >> 32))
}

/// The fields of one row.
pub(super) struct Row<'a> {
    block: &'a [u8],
    fields: Vec<Range<usize>>,
    marks: Marks<'a>,
    /// How many rows of its block, blank ones too, are before it.
    pub(super) number: usize,
    at: usize,
    free_text: Option<FreeText>,
}

impl<'a> Row<'a> {
    /// It stands before the first row.
    pub(super) fn new(block: &'a [u8], separator: u8) -> Self {
        Self {
            block,
            fields: Vec::new(),
            marks: Marks {
                block,
                separator,
                next: 0,
                bits: 0,
            },
            number: usize::MAX,
            at: 0,
            free_text: None,
        }
    }

    pub(super) fn with_free_text(self, free_text: Option<FreeText>) -> Self {
        Self { free_text, ..self }
    }

    /// Splits a row anew whose free text has upset the count of fields. The columns after that text hold no
    /// separators, so they are counted from the end of the row, and the text is all that is left.
    #[cold]
    fn regroup(&mut self, FreeText { column, width }: FreeText) {
        let Some(start) = self.fields.get(column).map(|field| field.start) else {
            return;
        };
        let mut end = (self.at - 1).min(self.block.len());
        let mut after = Vec::new();
        for _ in column + 1..width {
            let Some(at) = memchr::memrchr(self.marks.separator, &self.block[start.min(end)..end])
            else {
                return;
            };
            let field = &self.block[start + at + 1..end];
            let quotes =
                usize::from(field.len() > 1 && field.starts_with(b"\"") && field.ends_with(b"\""));
            after.push(start + at + 1 + quotes..end - quotes);
            end = start + at;
        }
        let is_quoted = start > 0
            && end > start
            && self.block[start - 1] == b'"'
            && self.block[end - 1] == b'"';
        if is_quoted {
            self.fields.truncate(column);
            self.fields.push(start..end - 1);
            self.fields.extend(after.into_iter().rev());
        }
    }

    /// Fails if it does not have a field for each of so many columns, as its fields may then have shifted.
    #[inline(always)]
    pub(super) fn check_width(&self, width: usize) -> Result<(), String> {
        if self.width() < width
            || (width..self.width()).any(|column| !self.bytes(column).is_empty())
        {
            return Err(format!(
                "it has {} fields, and the header {width}",
                self.width()
            ));
        }
        Ok(())
    }

    /// Where the next row starts.
    pub(super) fn end(&self) -> usize {
        self.at
    }

    fn split(&mut self) {
        // As locals, these stay in registers.
        let (block, mut marks, mut start) = (self.block, self.marks, self.at);
        let mut fields = std::mem::take(&mut self.fields);
        let (separator, byte) = (Some(marks.separator), |at: usize| block.get(at).copied());
        fields.clear();
        loop {
            let mut at = marks.next();
            while byte(at) == separator {
                fields.push(start..at);
                (start, at) = (at + 1, marks.next());
            }
            let mut quoted = None;
            if at == start && byte(at) == QUOTE {
                let end = marks.closing_quote();
                (quoted, at) = (Some(start + 1..end), marks.next());
            }
            while byte(at) == QUOTE {
                at = marks.next();
            }
            fields.push(quoted.unwrap_or(start..at));
            start = at + 1;
            if byte(at) != separator {
                return (self.at, self.marks, self.fields) = (start, marks, fields);
            }
        }
    }

    /// Moves to the next row that is not blank.
    pub(super) fn advance(&mut self) -> bool {
        while self.at < self.block.len() {
            self.split();
            if let Some(free_text) = self
                .free_text
                .filter(|free_text| free_text.width != self.fields.len())
            {
                self.regroup(free_text);
            }
            self.number = self.number.wrapping_add(1);
            if (0..self.fields.len()).any(|column| !self.bytes(column).is_empty()) {
                return true;
            }
        }
        false
    }

    pub(super) fn width(&self) -> usize {
        self.fields.len()
    }

    #[inline]
    pub(super) fn bytes(&self, column: usize) -> &'a [u8] {
        self.fields
            .get(column)
            .map_or(&[], |field| self.block[field.clone()].trim_ascii())
    }

    pub(super) fn text(&self, column: usize) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(self.bytes(column));
        if text.contains('"') {
            text.replace("\"\"", "\"").into()
        } else {
            text
        }
    }

    /// Neighbouring fields as they are written, from the first one's content to the last one's.
    pub(super) fn span(&self, columns: &RangeInclusive<usize>) -> &'a [u8] {
        let ends = self
            .fields
            .get(*columns.start())
            .zip(self.fields.get(*columns.end()));
        ends.map_or(&[], |(first, last)| &self.block[first.start..last.end])
    }

    #[inline(always)]
    pub(super) fn integer(&self, column: usize) -> Option<u64> {
        let field = self.fields.get(column)?;
        let digits = |from: usize, count| digits(self.block.get(from..)?.first_chunk()?, count);
        let quick = match field.len() {
            count @ 1..=8 => digits(field.start, count),
            count @ 9..=16 => digits(field.start, count - 8)
                .zip(digits(field.end - 8, 8))
                .map(|(high, low)| high * 100_000_000 + low),
            _ => None,
        };
        quick.or_else(|| dressed_integer(self.bytes(column)))
    }

    /// A time in nanoseconds. A mean over passes has a fraction, which is rounded.
    #[inline(always)]
    pub(super) fn timestamp(&self, column: usize) -> Option<u64> {
        self.integer(column)
            .or_else(|| inexact_timestamp(self.bytes(column)))
    }

    /// Whether a cell says that it has no value.
    pub(super) fn is_missing(&self, column: usize) -> bool {
        let cell = self.bytes(column);
        [&b""[..], b"nan", b"n/a", b"na", b"none", b"null"]
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word))
    }

    /// A number, or why the cell is none.
    pub(super) fn real(&self, column: usize) -> Result<f64, String> {
        let text = String::from_utf8_lossy(self.bytes(column));
        let mut value = text.parse::<f64>().ok();
        if let Some((whole, fraction)) = text
            .split_once(',')
            .filter(|_| self.marks.separator != b',')
        {
            if (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3 {
                return Err(format!(
                    "{text:?} is ambiguous, as its comma may mark thousands or a fraction; save the file without \
                     separators of thousands and with a decimal point"
                ));
            }
            value = format!("{whole}.{fraction}").parse().ok();
        }
        value
            .filter(|value| value.is_finite())
            .ok_or_else(|| format!("{text:?} is no number"))
    }
}

/// Reads `781000000100000.2` or `7.810000001000002e+14`. It refuses `7.81E+14`, which has lost its digits.
#[cold]
fn inexact_timestamp(bytes: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(bytes).ok()?.replace(',', ".");
    if let Some((mantissa, _)) = text.split_once(['e', 'E']) {
        let is_exact = mantissa.bytes().filter(u8::is_ascii_digit).count() >= LEAST_DIGITS;
        return text
            .parse::<f64>()
            .ok()
            .filter(|&ns| is_exact && ns >= 0.0)
            .map(|ns| ns.round() as u64);
    }
    let (whole, fraction) = text.split_once('.')?;
    let may_be_thousands = whole.len() <= 3 && fraction.len() == 3;
    if may_be_thousands || !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    whole
        .parse::<u64>()
        .ok()?
        .checked_add(u64::from(fraction >= "5"))
}

/// Reads `Agent 4`, `4.0` or `4,0`. It refuses `4E+15`, which has lost its digits, and `4 000` or `4.000`.
#[inline(never)]
fn dressed_integer(bytes: &[u8]) -> Option<u64> {
    let word = std::str::from_utf8(bytes)
        .ok()?
        .trim_start_matches(|c: char| c.is_alphabetic() || c == ' ');
    let (whole, fraction) = word.split_once(['.', ',']).unwrap_or((word, ""));
    whole
        .parse()
        .ok()
        .filter(|_| fraction.len() != 3 && fraction.bytes().all(|digit| digit == b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_of_every_length_are_those_of_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut text: String = (0..random.usize(1..22)).map(|_| random.digit(10)).collect();
            if random.u8(..4) == 0 {
                text.insert(
                    random.usize(1..=text.len()),
                    ['/', ':', 'é', '-'][random.usize(..4)],
                );
            }
            let line = format!("{text},{}", " ".repeat(random.usize(..9)));
            let mut row = Row::new(line.as_bytes(), b',');
            assert!(row.advance());
            assert_eq!(row.integer(0), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn fields_are_those_that_the_csv_crate_wrote() {
        let (mut random, mut writer) = (
            fastrand::Rng::with_seed(2),
            csv::Writer::from_writer(Vec::new()),
        );
        let mut field = || {
            let inside: String = (0..random.usize(..90))
                .map(|_| {
                    random
                        .choice("aaaaaa,\"\n".chars().collect::<Vec<_>>())
                        .unwrap()
                })
                .collect();
            format!("<{}>", &inside[..inside.len() >> random.u32(..6)])
        };
        let rows: Vec<[String; 3]> = (0..2000)
            .map(|_| std::array::from_fn(|_| field()))
            .collect();
        rows.iter()
            .for_each(|fields| writer.write_record(fields).unwrap());
        let block = writer.into_inner().unwrap();
        let mut row = Row::new(&block, b',');
        for fields in rows {
            assert!(row.advance() && row.width() == 3);
            assert_eq!(
                [0, 1, 2].map(|column| row.text(column).into_owned()),
                fields
            );
        }
        assert!(!row.advance());
    }
}
