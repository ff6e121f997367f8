//! Event strings, as perf writes them:
//!
//! ```text
//! sq_waves                        on every GPU that has it
//! amdgpu_pmu_1/sq_waves,se=1/     on one GPU; `amdgpu_pmu*` is all of them
//! sq_waves/se=1/  sq_waves,se=1   terms without a PMU
//! {gl2c_hit,gl2c_miss}:D          counted together; D pins them
//! ```

use gpmu_text::suggest;
use pmu_core::block::Block;
use pmu_core::catalogue::EVENTS;
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding, Term};
use pmu_core::protocol::{MAX_GPUS, PmuName};
use pmu_core::topology::Level;

use crate::error::Error;

/// The most bytes in a list of events.
pub const MAX_LENGTH: usize = 64 * 1024;

/// perf's term that labels an event. It sets no bits.
const NAME_TERM: &str = "name";

/// One event, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    /// The text of the event, or the value of its `name` term.
    pub label: String,
    /// The GPU that the event names, if it names just one.
    pub pmu: Option<PmuName>,
    /// The bits that perf would make of the event.
    pub encoding: Encoding,
    /// The levels whose coordinates were written. The bits do not show a coordinate of 0.
    pub written: Vec<Level>,
}

/// Events that were written to be counted together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecGroup {
    /// The members of the group.
    pub events: Vec<Spec>,
    /// Whether the events keep their slots while others are multiplexed.
    pub pinned: bool,
}

/// What is wrong with an event string.
#[derive(Debug, thiserror::Error)]
enum SyntaxError {
    #[error("it is empty; 'gpmu list' shows the events")]
    Empty,
    #[error("the group is empty")]
    EmptyGroup,
    #[error("the '{brace}' at column {column} has no partner; groups do not nest")]
    UnmatchedBrace { brace: char, column: usize },
    #[error("a '{{' is not closed")]
    UnclosedBrace,
    #[error("a '/' is not closed; write amdgpu_pmu/sq_waves,se=1/")]
    UnclosedSlash,
    #[error("an event has two slashes or none; write amdgpu_pmu/sq_waves,se=1/")]
    WrongSlashCount,
    #[error("the modifier {0:?} does not apply to GPU events; only D (pinned) does")]
    UnknownModifier(String),
    #[error("there is no PMU {0:?}; 'gpmu devices' shows them")]
    UnknownPmu(String),
    #[error("there is no event {name:?}{hint}; 'gpmu list' shows them")]
    UnknownEvent { name: String, hint: String },
    #[error("there is no term {name:?}{hint}")]
    UnknownTerm { name: String, hint: String },
    #[error("{} takes a number from 0 to {}, not {text:?}", term.name, term.max())]
    BadValue { term: Term, text: String },
    #[error("{} is given twice", .0.name)]
    RepeatedTerm(Term),
}

fn term_named(name: &str) -> Option<Term> {
    format::terms().find(|term| term.name.eq_ignore_ascii_case(name))
}

fn term_names() -> impl Iterator<Item = &'static str> {
    format::terms().map(|term| term.name)
}

/// Whether the text after a comma starts with a term of the event before it, as in
/// `sq_waves,se=1`, and not with a new event, as in `sq_waves,block=TA,select=15`.
fn continues_event(rest: &str) -> bool {
    let end = rest.find([',', '=', ':', '}']).unwrap_or(rest.len());
    let name = rest[..end].trim();
    let starts_event = [format::EVENT.name, format::BLOCK.name, "config"];
    match term_named(name) {
        Some(term) => !starts_event.contains(&term.name),
        None => name.eq_ignore_ascii_case(NAME_TERM),
    }
}

/// Splits a list into its events and groups, at the commas that are outside slashes and braces.
fn split_list(text: &str) -> Result<Vec<&str>, SyntaxError> {
    let mut items = Vec::new();
    let mut item_start = 0;
    let mut in_slashes = false;
    let mut in_braces = false;
    for (offset, character) in text.char_indices() {
        match character {
            '/' => in_slashes = !in_slashes,
            '{' if !in_braces => in_braces = true,
            '}' if in_braces => in_braces = false,
            '{' | '}' => {
                return Err(SyntaxError::UnmatchedBrace {
                    brace: character,
                    column: offset + 1,
                });
            }
            ',' if !in_slashes && !in_braces && !continues_event(&text[offset + 1..]) => {
                items.push(text[item_start..offset].trim());
                item_start = offset + 1;
            }
            _ => {}
        }
    }
    if in_slashes {
        return Err(SyntaxError::UnclosedSlash);
    }
    if in_braces {
        return Err(SyntaxError::UnclosedBrace);
    }
    items.push(text[item_start..].trim());
    items.retain(|item| !item.is_empty());
    Ok(items)
}

/// Reads the modifiers that follow an event or a group. Returns whether they pin it.
fn is_pinned(modifiers: &str) -> Result<bool, SyntaxError> {
    match modifiers.trim().trim_start_matches(':') {
        "" => Ok(false),
        "D" => Ok(true),
        other => Err(SyntaxError::UnknownModifier(other.into())),
    }
}

/// Reads the value of a term: a decimal or hexadecimal number, or for `block` also a name.
fn parse_value(term: Term, text: &str) -> Result<u64, SyntaxError> {
    if term == format::BLOCK {
        let is_named = |block: &Block| block.name().eq_ignore_ascii_case(text);
        if let Some(block) = Block::ALL.into_iter().find(is_named) {
            return Ok(block as u64);
        }
    }
    let parsed = match text.to_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    match parsed {
        Ok(value) if value <= term.max() => Ok(value),
        _ => Err(SyntaxError::BadValue {
            term,
            text: text.into(),
        }),
    }
}

/// The three pieces of `head/terms/modifiers`, or of `terms:modifiers`.
struct EventText<'a> {
    /// A PMU or an event. It is empty in the form without slashes.
    head: &'a str,
    terms: &'a str,
    modifiers: &'a str,
}

impl<'a> EventText<'a> {
    fn split(text: &'a str) -> Result<Self, SyntaxError> {
        let pieces: Vec<&str> = text.split('/').collect();
        match pieces[..] {
            [head, terms, modifiers] => Ok(Self {
                head: head.trim(),
                terms,
                modifiers,
            }),
            [_] => {
                let (terms, modifiers) = text.split_once(':').unwrap_or((text, ""));
                Ok(Self {
                    head: "",
                    terms,
                    modifiers,
                })
            }
            _ => Err(SyntaxError::WrongSlashCount),
        }
    }
}

impl Spec {
    /// The event of the catalogue, in the whole of every GPU.
    pub fn named(event: &Event) -> Self {
        Self {
            label: event.name.into(),
            pmu: None,
            encoding: Encoding::default().with(format::EVENT, event.config.into()),
            written: Vec::new(),
        }
    }

    fn set_term(&mut self, term: Term, value: u64) -> Result<(), SyntaxError> {
        let previous = self.encoding.get(term);
        // perf would OR two values together. That is meant only for `config` and `config1`.
        let is_whole_word = term.max() == u64::MAX;
        if !is_whole_word && previous != 0 && previous != value {
            return Err(SyntaxError::RepeatedTerm(term));
        }
        self.encoding = self.encoding.with(term, previous | value);
        for level in Level::ALL {
            if format::coordinate(level) == term {
                self.written.push(level);
            }
        }
        Ok(())
    }

    /// Applies `name=value`.
    fn apply_assignment(&mut self, name: &str, value: &str) -> Result<(), SyntaxError> {
        if name.eq_ignore_ascii_case(NAME_TERM) {
            self.label = value.trim_matches(['\'', '"']).into();
            return Ok(());
        }
        let Some(term) = term_named(name) else {
            return Err(SyntaxError::UnknownTerm {
                name: name.into(),
                hint: suggest(name, term_names()),
            });
        };
        self.set_term(term, parse_value(term, value)?)
    }

    /// Applies a name without a value, which is an event, or a term that is set to 1.
    fn apply_name(&mut self, name: &str) -> Result<(), SyntaxError> {
        if let Some(term) = term_named(name) {
            return self.set_term(term, 1);
        }
        if let Some(event) = Event::by_name(name) {
            return self.set_term(format::EVENT, event.config.into());
        }
        let event_names = EVENTS.iter().map(|event| event.name);
        Err(SyntaxError::UnknownEvent {
            name: name.into(),
            hint: suggest(name, event_names.chain(term_names())),
        })
    }

    /// Applies one of the items between an event's commas.
    fn apply_item(&mut self, item: &str) -> Result<(), SyntaxError> {
        match item.split_once('=') {
            Some((name, value)) => self.apply_assignment(name.trim(), value.trim()),
            None => self.apply_name(item),
        }
    }

    /// Applies what stands before the first slash.
    fn apply_head(&mut self, head: &str) -> Result<(), SyntaxError> {
        // The name of the first PMU is the start of all the others'.
        let pmu_prefix = PmuName(0).to_string();
        match head.to_lowercase().strip_prefix(&pmu_prefix) {
            Some("*") => {}
            Some(_) => {
                let pmu = (0..MAX_GPUS)
                    .map(PmuName)
                    .find(|pmu| pmu.to_string().eq_ignore_ascii_case(head))
                    .ok_or_else(|| SyntaxError::UnknownPmu(head.into()))?;
                self.pmu = Some(pmu);
            }
            None if head.is_empty() => {}
            None => self.apply_item(head)?,
        }
        Ok(())
    }
}

impl SpecGroup {
    /// Reads `{event,event}:modifiers`, or a single event.
    fn parse(text: &str) -> Result<Self, SyntaxError> {
        let mut group = Self {
            events: Vec::new(),
            pinned: false,
        };
        let in_braces = text.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let Some((members, modifiers)) = in_braces else {
            group.add_member(text)?;
            return Ok(group);
        };
        let members = split_list(members)?;
        group.pinned = is_pinned(modifiers)?;
        if members.is_empty() {
            return Err(SyntaxError::EmptyGroup);
        }
        for member in members {
            group.add_member(member)?;
        }
        Ok(group)
    }

    /// Reads one event. If that is pinned, the whole group is.
    fn add_member(&mut self, text: &str) -> Result<(), SyntaxError> {
        let pieces = EventText::split(text)?;
        let mut spec = Spec {
            label: text.into(),
            pmu: None,
            encoding: Encoding::default(),
            written: Vec::new(),
        };
        spec.apply_head(pieces.head)?;
        for item in pieces.terms.split(',').map(str::trim) {
            if !item.is_empty() {
                spec.apply_item(item)?;
            }
        }
        self.pinned |= is_pinned(pieces.modifiers)?;
        self.events.push(spec);
        Ok(())
    }
}

fn bad_event(text: &str, error: SyntaxError) -> Error {
    Error::Event(format!("bad event {text:?}: {error}"))
}

/// Reads the argument of `-e`: events and groups, with commas between them.
pub fn parse(text: &str) -> Result<Vec<SpecGroup>, Error> {
    if text.len() > MAX_LENGTH {
        let message = format!("a list of events has at most {MAX_LENGTH} bytes");
        return Err(Error::Event(message));
    }
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let items = split_list(text).map_err(|error| bad_event(text, error))?;
    if items.is_empty() {
        return Err(bad_event(text, SyntaxError::Empty));
    }
    items
        .into_iter()
        .map(|item| SpecGroup::parse(item).map_err(|error| bad_event(item, error)))
        .collect()
}
