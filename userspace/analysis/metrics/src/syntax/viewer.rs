//! The derived counters of ROCprof Compute Viewer. `docs/traces.md` has the grammar.

use super::{Grammar, Parser};
use crate::Error;
use crate::expression::Binary::{self, *};
use crate::expression::{Node, Op};
use crate::tensor::{Axis, Fold};

const FOLDS: [(&str, Fold); 4] = [
    ("sum", Fold::Sum),
    ("mean", Fold::Mean),
    ("min", Fold::Min),
    ("max", Fold::Max),
];
/// The viewer has one axis for all that is inside an engine.
#[rustfmt::skip]
const AXES: [(&str, &[Axis]); 12] = [
    ("XCC", &[Axis::Xcc]), ("SE", &[Axis::Se]), ("CU", &[Axis::Instance]), ("WGP", &[Axis::Instance]),
    ("INSTANCE", &[Axis::Instance]), ("TIME", &[Axis::Time]), ("SAMPLES", &[Axis::Time]), ("All", &Axis::ALL),
    ("0", &[Axis::Xcc]), ("1", &[Axis::Se]), ("2", &[Axis::Instance]), ("3", &[Axis::Time]),
];

static GRAMMAR: Grammar = Grammar {
    operators: &[
        &[("|", Or)],
        &[("&", And)],
        &[
            ("==", Equal),
            ("<=", AtMost),
            (">=", AtLeast),
            ("<", Less),
            (">", Greater),
        ],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide)],
    ],
    comment: "#",
    named,
    in_names: &[':'],
};

pub(crate) fn parse(origin: &str, text: &str) -> Result<Vec<Node>, Error> {
    Parser::parse(&GRAMMAR, origin, text)
}

/// Takes `, axis=…` if it is there, and then the closing bracket.
fn axes(parser: &mut Parser<'_>, usual: &[Axis], close: &str) -> Result<Vec<Axis>, Error> {
    let mut axes = usual.to_vec();
    if parser.eat(",") {
        parser.one_of(&[("axis", ())])?;
        parser.expect("=")?;
        let one = |parser: &mut Parser<'_>| parser.one_of(&AXES);
        axes = if parser.rest().starts_with('[') {
            parser.list(one)?.concat()
        } else {
            one(parser)?.to_vec()
        };
    }
    parser.expect(close).map(|()| axes)
}

fn axis(parser: &mut Parser<'_>, close: &str) -> Result<Axis, Error> {
    match axes(parser, &[Axis::Time], close)?[..] {
        [axis] => Ok(axis),
        _ => Err(parser.error(parser.at - 1, "this takes one axis")),
    }
}

/// Takes a position. In a name here, a colon starts the next position.
fn position(parser: &mut Parser<'_>) -> Result<usize, Error> {
    let (is_name, start) = (
        parser
            .rest()
            .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'),
        parser.at,
    );
    if let Some((name, _)) = is_name
        .then(|| parser.word())
        .and_then(|word| word.split_once(':'))
    {
        parser.at = start + name.len();
        return Ok(parser.push(Op::name(name), Vec::new(), start));
    }
    parser.at = start;
    parser.expression()
}

/// Takes the rest of `min(a, b, …)`.
fn elementwise(parser: &mut Parser<'_>, operator: Binary, start: usize) -> Result<usize, Error> {
    let mut value = parser.expression()?;
    parser.expect(",")?;
    loop {
        let arguments = vec![value, parser.expression()?];
        value = parser.push(Op::Binary(operator), arguments, start);
        if !parser.eat(",") {
            return parser.expect(")").map(|()| value);
        }
    }
}

fn named(parser: &mut Parser<'_>, name: &str, start: usize) -> Result<usize, Error> {
    let (end, function) = (parser.at, name.to_ascii_lowercase());
    let Some(open) = ["(", "["].into_iter().find(|open| parser.eat(open)) else {
        parser.at = end;
        return Ok(parser.push(Op::name(name), Vec::new(), start));
    };
    let fold = FOLDS.iter().find(|(known, _)| *known == function);
    let (arguments, op) = match (function.as_str(), open, fold) {
        ("min", "(", _) => return elementwise(parser, Min, start),
        ("max", "(", _) => return elementwise(parser, Max, start),
        ("linear", "(", _) => (vec![parser.expression()?], Op::Linear(axis(parser, ")")?)),
        (_, "[", Some(&(_, fold))) => (
            vec![parser.expression()?],
            Op::Reduce(fold, axes(parser, &Axis::ALL, "]")?),
        ),
        ("delta", "[", _) => (vec![parser.expression()?], Op::Delta(axis(parser, "]")?)),
        ("select" | "remove", "[", _) => {
            let mut arguments = vec![parser.expression()?];
            parser.expect(",")?;
            arguments.push(position(parser)?);
            while function == "select" && arguments.len() < 4 && parser.eat(":") {
                arguments.push(position(parser)?);
            }
            (
                arguments,
                if function == "select" {
                    Op::Slice
                } else {
                    Op::Remove
                }(axis(parser, "]")?),
            )
        }
        _ => {
            let known = "sum[], mean[], min[], max[], select[], remove[], delta[], min(), max() or linear()";
            return Err(parser.error(
                start,
                format!("there is no function {name}{open}…; use {known}"),
            ));
        }
    };
    Ok(parser.push(op, arguments, start))
}
