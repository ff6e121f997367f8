//! The derived counters of ROCprof Compute Viewer. `docs/traces.md` has the grammar.
//!
//! A function with square brackets works along axes, and one with round brackets does not:
//!
//! ```text
//! sum[A, axis=[SE, CU]]    select[A, 0:8:2]    remove[A, -1, axis=SE]    delta[A]
//! min(A, B, 1)             linear(4, axis=SE)
//! ```

use super::parser::{self, Grammar, Parser};
use crate::error::Error;
use crate::expression::{Binary, Node, Op};
use crate::tensor::{Axis, Fold};

/// The names and numbers of the axes. The viewer has one axis for all that is inside an engine.
const AXES: [(&str, &[Axis]); 12] = [
    ("XCC", &[Axis::Xcc]),
    ("SE", &[Axis::Se]),
    ("CU", &[Axis::Instance]),
    ("WGP", &[Axis::Instance]),
    ("INSTANCE", &[Axis::Instance]),
    ("TIME", &[Axis::Time]),
    ("SAMPLES", &[Axis::Time]),
    ("All", &Axis::ALL),
    ("0", &[Axis::Xcc]),
    ("1", &[Axis::Se]),
    ("2", &[Axis::Instance]),
    ("3", &[Axis::Time]),
];

const FUNCTIONS: &str =
    "sum[], mean[], min[], max[], select[], remove[], delta[], min(), max() or linear()";

static GRAMMAR: Grammar = Grammar {
    precedences: &[
        &[("|", Binary::Or)],
        &[("&", Binary::And)],
        &[
            ("==", Binary::Equal),
            ("<=", Binary::AtMost),
            (">=", Binary::AtLeast),
            ("<", Binary::Less),
            (">", Binary::Greater),
        ],
        &[("+", Binary::Add), ("-", Binary::Subtract)],
        &[("*", Binary::Multiply), ("/", Binary::Divide)],
    ],
    comment: "#",
    // A counter can have a name such as `SQ_INSTS_SALU:1`.
    extra_name_chars: &[':'],
    name_or_call,
};

/// Parses an expression. Errors name `origin`.
pub(crate) fn parse(origin: &str, text: &str) -> Result<Vec<Node>, Error> {
    parser::parse(&GRAMMAR, origin, text)
}

fn name_or_call(parser: &mut Parser<'_>, name: &str, start: usize) -> Result<usize, Error> {
    let name_end = parser.offset;
    let bracket = if parser.eat("(") {
        '('
    } else if parser.eat("[") {
        '['
    } else {
        // The blanks after a name are no part of its span.
        parser.offset = name_end;
        return Ok(parser.push(Op::name(name), Vec::new(), start));
    };
    match (name.to_ascii_lowercase().as_str(), bracket) {
        ("min", '(') => elementwise(parser, Binary::Min, start),
        ("max", '(') => elementwise(parser, Binary::Max, start),
        ("linear", '(') => linear(parser, start),
        ("sum", '[') => reduce(parser, Fold::Sum, start),
        ("mean", '[') => reduce(parser, Fold::Mean, start),
        ("min", '[') => reduce(parser, Fold::Min, start),
        ("max", '[') => reduce(parser, Fold::Max, start),
        ("delta", '[') => delta(parser, start),
        ("select", '[') => select(parser, start),
        ("remove", '[') => remove(parser, start),
        _ => {
            let message = format!("there is no function {name}{bracket}…; use {FUNCTIONS}");
            Err(parser.error_at(start, message))
        }
    }
}

/// Parses the rest of `min(A, B, …)`, which has at least two values.
fn elementwise(parser: &mut Parser<'_>, operator: Binary, start: usize) -> Result<usize, Error> {
    let mut result = parser.expression()?;
    parser.expect(",")?;
    loop {
        let next = parser.expression()?;
        result = parser.push(Op::Binary(operator), vec![result, next], start);
        if !parser.eat(",") {
            parser.expect(")")?;
            return Ok(result);
        }
    }
}

/// Parses the rest of `linear(LENGTH, axis=…)`.
fn linear(parser: &mut Parser<'_>, start: usize) -> Result<usize, Error> {
    let length = parser.expression()?;
    let axis = axis_and_close(parser, ")")?;
    Ok(parser.push(Op::Linear(axis), vec![length], start))
}

/// Parses the rest of `sum[VALUE, axis=…]`.
fn reduce(parser: &mut Parser<'_>, fold: Fold, start: usize) -> Result<usize, Error> {
    let value = parser.expression()?;
    let axes = optional_axes(parser)?.unwrap_or_else(|| Axis::ALL.to_vec());
    parser.expect("]")?;
    Ok(parser.push(Op::Reduce(fold, axes), vec![value], start))
}

/// Parses the rest of `delta[VALUE, axis=…]`.
fn delta(parser: &mut Parser<'_>, start: usize) -> Result<usize, Error> {
    let value = parser.expression()?;
    let axis = axis_and_close(parser, "]")?;
    Ok(parser.push(Op::Delta(axis), vec![value], start))
}

/// Parses the rest of `select[VALUE, START:STOP:STEP, axis=…]`. The stop and the step are optional.
fn select(parser: &mut Parser<'_>, start: usize) -> Result<usize, Error> {
    let value = parser.expression()?;
    parser.expect(",")?;
    let mut arguments = vec![value, position(parser)?];
    for _stop_then_step in 0..2 {
        if parser.eat(":") {
            arguments.push(position(parser)?);
        }
    }
    let axis = axis_and_close(parser, "]")?;
    Ok(parser.push(Op::Slice(axis), arguments, start))
}

/// Parses the rest of `remove[VALUE, POSITION, axis=…]`.
fn remove(parser: &mut Parser<'_>, start: usize) -> Result<usize, Error> {
    let value = parser.expression()?;
    parser.expect(",")?;
    let removed = position(parser)?;
    let axis = axis_and_close(parser, "]")?;
    Ok(parser.push(Op::Remove(axis), vec![value, removed], start))
}

/// Parses a position. A name can hold a colon elsewhere, but `from:to` here is two positions.
fn position(parser: &mut Parser<'_>) -> Result<usize, Error> {
    let rest = parser.skip_blanks();
    let start = parser.offset;
    if rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        if let Some((name, _)) = parser.word().split_once(':') {
            parser.offset = start + name.len();
            return Ok(parser.push(Op::name(name), Vec::new(), start));
        }
        parser.offset = start;
    }
    parser.expression()
}

/// Parses `, axis=AXIS` or `, axis=[AXIS, …]`, if a comma comes next.
fn optional_axes(parser: &mut Parser<'_>) -> Result<Option<Vec<Axis>>, Error> {
    if !parser.eat(",") {
        return Ok(None);
    }
    parser.keyword(&[("axis", ())])?;
    parser.expect("=")?;
    let axes = if parser.skip_blanks().starts_with('[') {
        parser.list(|parser| parser.keyword(&AXES))?.concat()
    } else {
        parser.keyword(&AXES)?.to_vec()
    };
    Ok(Some(axes))
}

/// Parses the end of a call that takes one axis, up to the bracket `close`. The default is time.
fn axis_and_close(parser: &mut Parser<'_>, close: &str) -> Result<Axis, Error> {
    let axes = optional_axes(parser)?;
    parser.expect(close)?;
    match axes.as_deref() {
        None => Ok(Axis::Time),
        Some(&[axis]) => Ok(axis),
        Some(_) => Err(parser.error_at(parser.offset - 1, "this takes one axis")),
    }
}
