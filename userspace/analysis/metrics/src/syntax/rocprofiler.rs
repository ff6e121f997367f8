//! The expressions of rocprofiler-sdk. `docs/metrics.md` has the grammar. The functions are:
//!
//! ```text
//! reduce(SQ_WAVES, sum)
//! reduce(SQ_WAVES, max, [DIMENSION_XCC])
//! select(SQ_WAVES, [DIMENSION_SHADER_ENGINE=[0, 2:4]])
//! accumulate(SQ_INST_LEVEL_VMEM, HIGH_RES)
//! ```

use std::collections::BTreeSet;
use std::ops::Range;

use pmu_core::topology::MAX_INSTANCES;

use super::parser::{self, Grammar, Parser};
use crate::error::Error;
use crate::expression::Binary::{Add, Divide, Multiply, Subtract};
use crate::expression::{Node, Op};
use crate::tensor::{Axis, Fold};

/// The names of the reductions, which are also the suffixes of a counter's name.
pub(crate) const FOLDS: [(&str, Fold); 4] = [
    ("sum", Fold::Sum),
    ("avr", Fold::Mean),
    ("min", Fold::Min),
    ("max", Fold::Max),
];

/// The resolutions of `accumulate`, with their values of the event's term of that name.
const RESOLUTIONS: [(&str, u8); 3] = [("NONE", 0), ("LOW_RES", 1), ("HIGH_RES", 2)];

/// No counter that is read here has more than one agent or AID, so those two have no axis.
const DIMENSIONS: [(&str, Option<Axis>); 7] = [
    ("DIMENSION_XCC", Some(Axis::Xcc)),
    ("DIMENSION_SHADER_ENGINE", Some(Axis::Se)),
    ("DIMENSION_SHADER_ARRAY", Some(Axis::Sa)),
    ("DIMENSION_WGP", Some(Axis::Wgp)),
    ("DIMENSION_INSTANCE", Some(Axis::Instance)),
    ("DIMENSION_AID", None),
    ("DIMENSION_AGENT", None),
];

static GRAMMAR: Grammar = Grammar {
    precedences: &[
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide)],
    ],
    comment: "//",
    extra_name_chars: &[],
    name_or_call,
};

/// Parses an expression. Errors name `origin`.
pub(crate) fn parse(origin: &str, text: &str) -> Result<Vec<Node>, Error> {
    parser::parse(&GRAMMAR, origin, text)
}

fn name_or_call(parser: &mut Parser<'_>, name: &str, start: usize) -> Result<usize, Error> {
    let name_end = parser.offset;
    if !parser.eat("(") {
        // The blanks after a name are no part of its span.
        parser.offset = name_end;
        return Ok(parser.push(Op::name(name), Vec::new(), start));
    }
    match name.to_ascii_lowercase().as_str() {
        "accumulate" => accumulate(parser, start),
        "reduce" => reduce(parser, start),
        "select" => select(parser, start),
        _ => {
            let message =
                format!("there is no function {name:?}; use reduce, select or accumulate");
            Err(parser.error_at(start, message))
        }
    }
}

/// Parses the rest of `accumulate(COUNTER, RESOLUTION)`.
fn accumulate(parser: &mut Parser<'_>, start: usize) -> Result<usize, Error> {
    let name = parser.word().into();
    parser.expect(",")?;
    let accumulate = parser.keyword(&RESOLUTIONS)?;
    parser.expect(")")?;
    Ok(parser.push(Op::Name { name, accumulate }, Vec::new(), start))
}

/// Parses the rest of `reduce(VALUE, FOLD)` or `reduce(VALUE, FOLD, [DIMENSION, …])`.
fn reduce(parser: &mut Parser<'_>, start: usize) -> Result<usize, Error> {
    let value = parser.expression()?;
    parser.expect(",")?;
    let fold = parser.keyword(&FOLDS)?;
    let op = if parser.eat(",") {
        let dimensions = parser.list(|parser| parser.keyword(&DIMENSIONS))?;
        Op::Reduce(fold, dimensions.into_iter().flatten().collect())
    } else {
        Op::reduce_all(fold)
    };
    parser.expect(")")?;
    Ok(parser.push(op, vec![value], start))
}

/// Parses the rest of `select(VALUE, [SELECTION, …])`.
fn select(parser: &mut Parser<'_>, start: usize) -> Result<usize, Error> {
    let mut value = parser.expression()?;
    parser.expect(",")?;
    let selections = parser.list(selection)?;
    parser.expect(")")?;
    for op in selections {
        value = parser.push(op, vec![value], start);
    }
    Ok(value)
}

/// Parses `DIMENSION=[0, 2:4]`.
fn selection(parser: &mut Parser<'_>) -> Result<Op, Error> {
    // A dimension without an axis has only position 0. So has time here, which can stand in for it.
    let axis = parser.keyword(&DIMENSIONS)?.unwrap_or(Axis::Time);
    parser.expect("=")?;
    let positions: BTreeSet<usize> = parser.list(range)?.into_iter().flatten().collect();
    Ok(Op::Select(axis, positions.into_iter().collect()))
}

/// Parses `2` or `2:4`.
fn range(parser: &mut Parser<'_>) -> Result<Range<usize>, Error> {
    let first = position(parser)?;
    if !parser.eat(":") {
        return Ok(first..first + 1);
    }
    let end = position(parser)?;
    if end <= first {
        let message = "a range stops before its second number, so this one is empty";
        return Err(parser.error_at(parser.offset - 1, message));
    }
    Ok(first..end)
}

fn position(parser: &mut Parser<'_>) -> Result<usize, Error> {
    let word = parser.word();
    match word.parse() {
        Ok(position) if position <= MAX_INSTANCES => Ok(position),
        _ => {
            let message = format!("expected a position from 0 to {MAX_INSTANCES}");
            Err(parser.error_at(parser.offset - word.len(), message))
        }
    }
}
