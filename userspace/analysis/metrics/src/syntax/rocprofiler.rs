//! The expressions of rocprofiler-sdk. `docs/metrics.md` has the grammar.

use pmu_core::topology::MAX_INSTANCES;

use super::{Grammar, Parser};
use crate::Error;
use crate::expression::Binary::{Add, Divide, Multiply, Subtract};
use crate::expression::{Node, Op};
use crate::tensor::{Axis, Fold};

/// The names of the folds, which are also the suffixes of a counter's name.
pub(crate) const FOLDS: [(&str, Fold); 4] = [
    ("sum", Fold::Sum),
    ("avr", Fold::Mean),
    ("min", Fold::Min),
    ("max", Fold::Max),
];
const RESOLUTIONS: [(&str, u8); 3] = [("NONE", 0), ("LOW_RES", 1), ("HIGH_RES", 2)];
/// No counter that we read has more than one agent or AID.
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
    operators: &[
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide)],
    ],
    comment: "//",
    named,
    in_names: &[],
};

pub(crate) fn parse(origin: &str, text: &str) -> Result<Vec<Node>, Error> {
    Parser::parse(&GRAMMAR, origin, text)
}

fn position(parser: &mut Parser<'_>) -> Result<usize, Error> {
    let word = parser.word();
    let position = word
        .parse()
        .ok()
        .filter(|&position| position <= MAX_INSTANCES);
    position.ok_or_else(|| {
        parser.error(
            parser.at - word.len(),
            format!("expected a position from 0 to {MAX_INSTANCES}"),
        )
    })
}

/// Takes `DIMENSION=[0, 2:4]`.
fn selection(parser: &mut Parser<'_>) -> Result<(Option<Axis>, Vec<usize>), Error> {
    let axis = parser.one_of(&DIMENSIONS)?;
    parser.expect("=")?;
    let ranges = parser.list(|parser| {
        let first = position(parser)?;
        let end = if parser.eat(":") {
            position(parser)?
        } else {
            first + 1
        };
        if first < end {
            Ok(first..end)
        } else {
            Err(parser.error(
                parser.at - 1,
                "a range stops before its second number, so this one is empty",
            ))
        }
    })?;
    let positions: std::collections::BTreeSet<usize> = ranges.into_iter().flatten().collect();
    Ok((axis, positions.into_iter().collect()))
}

fn named(parser: &mut Parser<'_>, name: &str, start: usize) -> Result<usize, Error> {
    let end = parser.at;
    if !parser.eat("(") {
        parser.at = end;
        return Ok(parser.push(Op::name(name), Vec::new(), start));
    }
    match name.to_ascii_lowercase().as_str() {
        "accumulate" => {
            let counter = parser.word();
            parser.expect(",")?;
            let resolution = parser.one_of(&RESOLUTIONS)?;
            parser.expect(")")?;
            Ok(parser.push(
                Op::Name {
                    name: counter.into(),
                    accumulate: resolution,
                },
                Vec::new(),
                start,
            ))
        }
        "reduce" => {
            let value = parser.expression()?;
            parser.expect(",")?;
            let fold = parser.one_of(&FOLDS)?;
            let axes = match parser.eat(",") {
                true => parser
                    .list(|parser| parser.one_of(&DIMENSIONS))?
                    .into_iter()
                    .flatten()
                    .collect(),
                false => Axis::ALL.to_vec(),
            };
            parser.expect(")")?;
            Ok(parser.push(Op::Reduce(fold, axes), vec![value], start))
        }
        "select" => {
            let value = parser.expression()?;
            parser.expect(",")?;
            let selections = parser.list(selection)?;
            parser.expect(")")?;
            // Counters have no time either, so that axis stands in for one that has only position 0.
            let select = |value, (axis, positions): (Option<Axis>, _)| {
                parser.push(
                    Op::Select(axis.unwrap_or(Axis::Time), positions),
                    vec![value],
                    start,
                )
            };
            Ok(selections.into_iter().fold(value, select))
        }
        _ => Err(parser.error(
            start,
            format!("there is no function {name:?}; use reduce, select or accumulate"),
        )),
    }
}
