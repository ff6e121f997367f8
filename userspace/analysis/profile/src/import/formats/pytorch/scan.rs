//! Walks through the JSON of a trace, an event at a time, and goes on after one that is malformed.
//!
//! serde parses each event and each member of the header. This file only steps over the commas
//! between them, because a parser cannot resume after an error. The profiler does write invalid
//! JSON at times, such as a name with a quote in it, and one such event must not cost the rest.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::event::Event;
use crate::input::{Mapped, ReadPages};

/// The member that lists the events.
const EVENTS: &str = "traceEvents";
/// A program may put its own metadata before the events. They are looked for this far.
const MAX_HEADER_BYTES: usize = 1 << 20;
/// An event has at most this size, so that one which never ends does not bring the whole file into
/// memory.
const MAX_EVENT_BYTES: usize = 16 << 20;
/// A parser may notice a fault only within the next event. The search for that event therefore
/// starts this far before the place of the error.
const LOOK_BACK_BYTES: usize = 64;

/// What a [`Scanner`] gives its findings to.
pub(super) trait Sink<'a> {
    /// Takes a member of the outermost object, other than the events.
    fn member(&mut self, name: &str, value: &'a RawValue);
    /// Takes the event that starts at `offset`.
    fn event(&mut self, event: &Event<'a>, offset: usize);
    /// Learns that the event at `offset` is malformed.
    fn malformed(&mut self, offset: usize, why: String);
    /// Learns that the header is malformed at `offset`, and is skipped from there to the events.
    fn malformed_header(&mut self, offset: usize);
}

/// The reason why the rest of a file is not read.
pub(super) enum Stop {
    /// The file ends in what starts at this offset.
    Cut(usize),
    /// The JSON is malformed at this offset, and no event follows.
    Malformed(usize),
}

pub(super) struct Scanner<'a> {
    text: &'a [u8],
    offset: usize,
    pages: ReadPages<'a>,
}

impl<'a> Scanner<'a> {
    /// `text_start` is the length of the file's byte order mark.
    pub(super) fn new(file: &'a Mapped, text_start: usize) -> Self {
        Self {
            text: file,
            offset: text_start,
            pages: ReadPages::new(file),
        }
    }

    /// Reads a whole trace, which is an object or only the list of its events.
    pub(super) fn scan(&mut self, sink: &mut impl Sink<'a>) -> Result<(), Stop> {
        if self.peek() == Some(b'[') {
            self.scan_events(sink)?;
        } else {
            self.scan_object(sink)?;
        }
        match self.peek() {
            Some(_) => Err(Stop::Malformed(self.offset)),
            None => Ok(()),
        }
    }

    fn scan_object(&mut self, sink: &mut impl Sink<'a>) -> Result<(), Stop> {
        self.expect(b'{')?;
        loop {
            self.skip_commas();
            if self.peek() == Some(b'}') {
                return self.expect(b'}');
            }
            let name: String = self.parse_member()?;
            self.expect(b':')?;
            if name == EVENTS {
                self.scan_events(sink)?;
            } else {
                self.scan_member(&name, sink)?;
            }
        }
    }

    /// A program can put any text into the header, and a fault in that must not cost the events.
    fn scan_member(&mut self, name: &str, sink: &mut impl Sink<'a>) -> Result<(), Stop> {
        match self.parse_member() {
            Ok(value) => sink.member(name, value),
            Err(Stop::Malformed(fault)) => {
                let events = find_events(&self.text[self.offset..]);
                self.offset += events.ok_or(Stop::Malformed(fault))?;
                sink.malformed_header(fault);
            }
            Err(stop) => return Err(stop),
        }
        Ok(())
    }

    fn scan_events(&mut self, sink: &mut impl Sink<'a>) -> Result<(), Stop> {
        self.expect(b'[')?;
        loop {
            self.skip_commas();
            if matches!(self.peek(), Some(b']') | None) {
                return self.expect(b']');
            }
            let start = self.offset;
            self.pages.advance_to(start);
            let end = self.text.len().min(start.saturating_add(MAX_EVENT_BYTES));
            match self.parse::<Event<'a>>(end) {
                Ok(event) => sink.event(&event, start),
                Err(error) if error.is_eof() && end == self.text.len() => {
                    return Err(Stop::Cut(start));
                }
                Err(error) => {
                    sink.malformed(start, describe(&error));
                    self.find_next_event(start, &error)?;
                }
            }
        }
    }

    /// Moves to the next `{` that follows a comma, or to the `]` that ends the events.
    fn find_next_event(&mut self, start: usize, error: &serde_json::Error) -> Result<(), Stop> {
        let fault = start + offset_of(error, &self.text[start..]);
        let from = fault.saturating_sub(LOOK_BACK_BYTES).max(start + 1);
        let rest = self.text.get(from..).unwrap_or_default();
        for found in memchr::memchr2_iter(b'{', b']', rest) {
            let at = from + found;
            self.pages.advance_to(at);
            let before = self.text[..at].trim_ascii_end();
            let is_wanted = match self.text[at] {
                b'{' => before.ends_with(b","),
                _ => before.ends_with(b"}"),
            };
            if is_wanted {
                self.offset = at;
                return Ok(());
            }
        }
        Err(Stop::Malformed(start))
    }

    fn parse_member<T: Deserialize<'a>>(&mut self) -> Result<T, Stop> {
        let start = self.offset;
        self.parse(self.text.len()).map_err(|error| {
            if error.is_eof() {
                Stop::Cut(start)
            } else {
                Stop::Malformed(start + offset_of(&error, &self.text[start..]))
            }
        })
    }

    /// Parses the value that comes next, which must end before `end`, and moves past it.
    #[inline]
    fn parse<T: Deserialize<'a>>(&mut self, end: usize) -> serde_json::Result<T> {
        let text = &self.text[self.offset..end];
        let mut values = serde_json::Deserializer::from_slice(text).into_iter();
        // Where only blanks are left, parsing them gives the error for a file that ends too soon.
        let value = values
            .next()
            .unwrap_or_else(|| serde_json::from_slice(text))?;
        self.offset += values.byte_offset();
        Ok(value)
    }

    /// Moves past any blanks, and returns the byte after them.
    fn peek(&mut self) -> Option<u8> {
        let rest = self.text.get(self.offset..)?.trim_ascii_start();
        self.offset = self.text.len() - rest.len();
        rest.first().copied()
    }

    fn skip_commas(&mut self) {
        while self.peek() == Some(b',') {
            self.offset += 1;
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<(), Stop> {
        match self.peek() {
            Some(byte) if byte == wanted => {
                self.offset += 1;
                Ok(())
            }
            Some(_) => Err(Stop::Malformed(self.offset)),
            None => Err(Stop::Cut(self.offset)),
        }
    }
}

/// Returns the offset of the member that lists the events.
pub(super) fn find_events(text: &[u8]) -> Option<usize> {
    let header = &text[..text.len().min(MAX_HEADER_BYTES)];
    memchr::memmem::find(header, format!("\"{EVENTS}\"").as_bytes())
}

/// Returns the offset in `text` of the line and the column that an error names.
fn offset_of(error: &serde_json::Error, text: &[u8]) -> usize {
    let line_ends = memchr::memchr_iter(b'\n', text).take(error.line().saturating_sub(1));
    let line_start = line_ends.last().map_or(0, |end| end + 1);
    text.len().min(line_start + error.column())
}

/// Returns an error's message without its place, which counts from the start of the event.
fn describe(error: &serde_json::Error) -> String {
    if error.is_eof() {
        return format!("it has over {MAX_EVENT_BYTES} bytes");
    }
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    message.trim_end_matches(&place).into()
}
