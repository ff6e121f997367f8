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
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding, Term};
use pmu_core::protocol::{MAX_GPUS, PmuName};
use pmu_core::topology::Level;

use crate::Error;

/// The longest list of events.
pub const MAX_LENGTH: usize = 64 * 1024;

/// One event, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    /// The text, or the value of its `name` term.
    pub label: String,
    /// The GPU that it names, if it names just one.
    pub pmu: Option<PmuName>,
    /// The bits that perf would make of it.
    pub encoding: Encoding,
    /// The coordinates that were written, which those bits do not show if they are 0.
    pub written: Vec<Level>,
}

/// Events that are counted together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecGroup {
    /// The members.
    pub events: Vec<Spec>,
    /// Whether they keep their slots when others take turns.
    pub pinned: bool,
}

/// Splits at the commas that are outside slashes and braces.
fn split(text: &str) -> Result<Vec<&str>, String> {
    let (mut items, mut start, mut in_slashes, mut in_braces) = (Vec::new(), 0, false, false);
    for (at, character) in text.char_indices() {
        match character {
            '/' => in_slashes = !in_slashes,
            '{' | '}' if in_braces == (character == '}') => in_braces = !in_braces,
            '{' | '}' => {
                return Err(format!(
                    "the '{character}' at column {} has no partner; groups do not nest",
                    at + 1
                ));
            }
            ',' if !in_slashes && !in_braces && !continues(&text[at + 1..]) => {
                items.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    match (in_slashes, in_braces) {
        (true, _) => Err("a '/' is not closed; write amdgpu_pmu/sq_waves,se=1/".into()),
        (_, true) => Err("a '{' is not closed".into()),
        _ => Ok(items
            .into_iter()
            .chain([&text[start..]])
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .collect()),
    }
}

fn term_named(name: &str) -> Option<Term> {
    format::terms().find(|term| term.name.eq_ignore_ascii_case(name))
}

/// Whether `rest` starts with a term of the event before it, rather than with a new event.
fn continues(rest: &str) -> bool {
    let name = rest
        .split([',', '=', ':', '}'])
        .next()
        .unwrap_or_default()
        .trim();
    let starts_event =
        |term: Term| [format::EVENT.name, format::BLOCK.name, "config"].contains(&term.name);
    name.eq_ignore_ascii_case("name") || term_named(name).is_some_and(|term| !starts_event(term))
}

/// Reads what follows an event or a group. Returns whether it is pinned.
fn modifiers(text: &str) -> Result<bool, String> {
    match text.trim().trim_start_matches(':') {
        "" => Ok(false),
        "D" => Ok(true),
        other => Err(format!(
            "the modifier {other:?} does not apply to GPU events; only D (pinned) does"
        )),
    }
}

fn number(term: Term, text: &str) -> Result<u64, String> {
    let block = Block::ALL
        .into_iter()
        .find(|block| term == format::BLOCK && block.name().eq_ignore_ascii_case(text));
    let parsed = match text.to_lowercase().strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => text.parse(),
    };
    let value = block
        .map(|block| block as u64)
        .or(parsed.ok())
        .filter(|&value| value <= term.max());
    value.ok_or_else(|| {
        format!(
            "{} takes a number from 0 to {}, not {text:?}",
            term.name,
            term.max()
        )
    })
}

impl Spec {
    /// The event with this name, in the whole of every GPU.
    pub fn named(event: &Event) -> Self {
        let encoding = Encoding::default().with(format::EVENT, event.config.into());
        Self {
            label: event.name.into(),
            pmu: None,
            encoding,
            written: Vec::new(),
        }
    }

    fn apply(&mut self, item: &str) -> Result<(), String> {
        let (name, value) = item.split_once('=').map_or((item, None), |(name, value)| {
            (name.trim(), Some(value.trim()))
        });
        let (term, value) = match (term_named(name), Event::by_name(name), value) {
            (_, _, Some(label)) if name.eq_ignore_ascii_case("name") => {
                self.label = label.trim_matches(['\'', '"']).into();
                return Ok(());
            }
            (Some(term), _, Some(value)) => (term, number(term, value)?),
            (Some(term), _, None) => (term, 1),
            (None, Some(event), None) => (format::EVENT, event.config.into()),
            (None, _, Some(_)) => {
                return Err(format!(
                    "there is no term {name:?}{}",
                    suggest(name, format::terms().map(|term| term.name))
                ));
            }
            (None, None, None) => {
                let events = pmu_core::catalogue::EVENTS.iter().map(|event| event.name);
                let hint = suggest(name, events.chain(format::terms().map(|term| term.name)));
                return Err(format!(
                    "there is no event {name:?}{hint}; 'gpmu list' shows them"
                ));
            }
        };
        // perf would OR the two values together, which nobody means.
        let before = self.encoding.get(term);
        let whole_word = term.max() == u64::MAX;
        if !whole_word && before != 0 && before != value {
            return Err(format!("{} is given twice", term.name));
        }
        self.encoding = self.encoding.with(term, before | value);
        self.written.extend(
            Level::ALL
                .into_iter()
                .filter(|&level| format::coordinate(level) == term),
        );
        Ok(())
    }

    /// Returns the event, and whether it is pinned.
    fn parse(text: &str) -> Result<(Self, bool), String> {
        let (head, terms, tail) = match text.split('/').collect::<Vec<_>>()[..] {
            [head, terms, tail] => (head.trim(), terms, tail),
            [whole] => whole
                .split_once(':')
                .map_or(("", whole, ""), |(terms, tail)| ("", terms, tail)),
            _ => {
                return Err(
                    "an event has two slashes or none; write amdgpu_pmu/sq_waves,se=1/".into(),
                );
            }
        };
        let mut spec = Self {
            label: text.into(),
            pmu: None,
            encoding: Encoding::default(),
            written: Vec::new(),
        };
        let family = PmuName(0).to_string();
        match head.to_lowercase().strip_prefix(&family) {
            Some("*") => {}
            Some(_) => {
                let named = (0..MAX_GPUS)
                    .map(PmuName)
                    .find(|pmu| pmu.to_string().eq_ignore_ascii_case(head));
                spec.pmu = Some(named.ok_or_else(|| {
                    format!("there is no PMU {head:?}; 'gpmu devices' shows them")
                })?);
            }
            None if head.is_empty() => {}
            None => spec.apply(head)?,
        }
        terms
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .try_for_each(|item| spec.apply(item))?;
        Ok((spec, modifiers(tail)?))
    }
}

fn group(text: &str) -> Result<SpecGroup, String> {
    let (members, mut pinned) = match text.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        Some((inner, tail)) => (split(inner)?, modifiers(tail)?),
        None => (vec![text], false),
    };
    let mut events = Vec::new();
    for member in members {
        let (spec, pin) = Spec::parse(member)?;
        events.push(spec);
        pinned |= pin;
    }
    if events.is_empty() {
        Err("the group is empty".into())
    } else {
        Ok(SpecGroup { events, pinned })
    }
}

/// Reads the argument of `-e`: events and groups, with commas between them.
pub fn parse(text: &str) -> Result<Vec<SpecGroup>, Error> {
    if text.len() > MAX_LENGTH {
        return Err(Error::Event(format!(
            "a list of events has at most {MAX_LENGTH} bytes"
        )));
    }
    let bad = |text: &str, why: String| Error::Event(format!("bad event {text:?}: {why}"));
    let text =
        text.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
    let items = split(text).map_err(|why| bad(text, why))?;
    if items.is_empty() {
        return Err(bad(
            text,
            "it is empty; 'gpmu list' shows the events".into(),
        ));
    }
    items
        .into_iter()
        .map(|item| group(item).map_err(|why| bad(item, why)))
        .collect()
}
