//! One event of a trace, as PyTorch's profiler writes it. Any member may be missing.
//!
//! Versions differ in whether a value is a number or a text, and most values are never needed. So
//! each is kept as its JSON, and is parsed only on demand.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::{MAX_NS, Span};

/// A time is in microseconds, so this many of its decimals are nanoseconds.
const DECIMALS: usize = 3;
const NS_PER_US: u64 = 1000;

/// A value that has not been parsed yet.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Lazy<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Lazy<'a> {
    /// Returns the value as the file has it, or nothing if the member is missing.
    pub(super) fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub(super) fn text(self) -> Cow<'a, str> {
        let json = self.json();
        match json
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
        {
            Some(text) if !text.contains('\\') => text.into(),
            // Half of a surrogate pair is valid JSON, but no text. It then stays escaped.
            Some(text) => serde_json::from_str(json).map_or(text.into(), Cow::Owned),
            None => json.into(),
        }
    }

    /// Parses a whole number, which may be in a text such as `stream 7`.
    pub(super) fn number(self) -> Option<u64> {
        whole_number(self.json())
    }

    /// Returns the low bits of a number, as the model keeps of an id, or else 0.
    pub(super) fn id(self) -> u32 {
        self.number().unwrap_or(0) as u32
    }

    pub(super) fn axes(self) -> Option<[u32; 3]> {
        let axes: [Lazy<'_>; 3] = serde_json::from_str(self.0?.get()).ok()?;
        let [x, y, z] = axes.map(|axis| axis.number()?.try_into().ok());
        Some([x?, y?, z?])
    }

    /// Parses microseconds as nanoseconds. A double would round them, since they have 16 digits.
    fn nanoseconds(self) -> Option<u64> {
        let text = self.json().trim_matches('"');
        if text.contains(['e', 'E']) {
            let ns = text.parse::<f64>().ok()? * NS_PER_US as f64;
            return (ns >= 0.0).then_some(ns.round() as u64);
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = fraction.bytes().chain(std::iter::repeat(b'0'));
        let mut next_digit = || char::from(digits.next()?).to_digit(10).map(u64::from);
        let mut ns = 0;
        for _ in 0..DECIMALS {
            ns = ns * 10 + next_digit()?;
        }
        ns += u64::from(next_digit()? >= 5);
        let whole: u64 = whole.parse().ok()?;
        whole.checked_mul(NS_PER_US)?.checked_add(ns)
    }
}

/// Parses the JSON of a whole number. A trace that has passed through pandas has `7.0` for 7.
pub(super) fn whole_number(json: &str) -> Option<u64> {
    json.parse().ok().or_else(|| {
        let last_word = json.trim_matches('"').rsplit(' ').next()?;
        last_word.trim_end_matches(".0").parse().ok()
    })
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event")]
pub(super) struct Event<'a> {
    /// The phase, which is `X` for an event with a duration.
    #[serde(borrow)]
    pub(super) ph: Lazy<'a>,
    #[serde(borrow)]
    pub(super) cat: Lazy<'a>,
    #[serde(borrow)]
    pub(super) name: Lazy<'a>,
    #[serde(borrow)]
    pub(super) pid: Lazy<'a>,
    #[serde(borrow)]
    pub(super) tid: Lazy<'a>,
    #[serde(borrow)]
    ts: Lazy<'a>,
    #[serde(borrow)]
    dur: Lazy<'a>,
    #[serde(borrow)]
    pub(super) args: Option<Arguments<'a>>,
}

impl Event<'_> {
    /// Returns the start and the end, unless they are missing or cannot be true.
    pub(super) fn span(&self) -> Option<Span> {
        let start_ns = self.ts.nanoseconds()?;
        let end_ns = start_ns.checked_add(self.dur.nanoseconds()?)?;
        (end_ns <= MAX_NS).then(|| Span::new(start_ns, end_ns))
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, expecting = "the arguments of an event")]
pub(super) struct Arguments<'a> {
    /// The id that a call of HIP shares with all that it launched.
    #[serde(borrow)]
    pub(super) correlation: Lazy<'a>,
    #[serde(borrow)]
    pub(super) device: Lazy<'a>,
    #[serde(borrow)]
    pub(super) stream: Lazy<'a>,
    #[serde(borrow)]
    pub(super) bytes: Lazy<'a>,
    #[serde(borrow)]
    pub(super) grid: Lazy<'a>,
    #[serde(borrow)]
    pub(super) block: Lazy<'a>,
    /// Only a trace into which several ranks were merged has this.
    #[serde(borrow)]
    pub(super) rank: Lazy<'a>,
    #[serde(borrow, rename = "Input Dims", alias = "Input dims")]
    pub(super) input_dims: Lazy<'a>,
    #[serde(borrow, rename = "Input type")]
    pub(super) input_types: Lazy<'a>,
    #[serde(borrow, rename = "Input Strides")]
    pub(super) input_strides: Lazy<'a>,
    #[serde(borrow, rename = "Collective name")]
    pub(super) collective: Lazy<'a>,
    #[serde(borrow, rename = "Process Group Name")]
    pub(super) group_name: Lazy<'a>,
    #[serde(borrow, rename = "Process Group Ranks")]
    pub(super) group_ranks: Lazy<'a>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_every_nanosecond() {
        let ns = |json| {
            serde_json::from_str::<Lazy<'_>>(json)
                .unwrap()
                .nanoseconds()
        };

        assert_eq!(ns("1753615175350417.683"), Some(1_753_615_175_350_417_683));
        assert_eq!(ns("2.19"), Some(2190));
        assert_eq!(ns("4.1189999999"), Some(4119));
        assert_eq!(ns("\"7\""), Some(7000));
        assert_eq!(ns("1e-3"), Some(1));
        for refused in ["-1", "-1e3", "null", "\"1.x\"", "99999999999999999999"] {
            assert_eq!(ns(refused), None, "{refused}");
        }
    }
}
