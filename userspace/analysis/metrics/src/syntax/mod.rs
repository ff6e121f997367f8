//! Parsing. A parser gives a flat list of nodes, the result last, so that nothing after it recurses.

pub(crate) mod rocprofiler;
pub(crate) mod viewer;

use crate::Error;
use crate::expression::{Binary, Node, Op};
use crate::nesting::MAX_DEPTH;

/// The longest expression, in bytes.
pub(crate) const MAX_LENGTH: usize = 16 * 1024;

/// Splits `NAME=EXPRESSION`.
pub(crate) fn split_name(metric: &str) -> (Option<&str>, &str) {
    match metric.split_once('=') {
        Some((name, text)) if !name.contains(['(', '[']) && !name.trim().is_empty() => {
            (Some(name.trim()), text.trim())
        }
        _ => (None, metric.trim()),
    }
}

/// Splits a list of metrics at the commas that are outside brackets.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let separates = move |character| {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    text.trim_start_matches('\u{feff}')
        .split(separates)
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// What sets one syntax apart from another.
struct Grammar {
    /// The operators of each precedence, loosest first.
    operators: &'static [&'static [(&'static str, Binary)]],
    comment: &'static str,
    /// Parses what starts with a name.
    named: fn(&mut Parser<'_>, &str, usize) -> Result<usize, Error>,
    /// What a name may hold besides letters, digits and `_`.
    in_names: &'static [char],
}

struct Parser<'a> {
    grammar: &'static Grammar,
    origin: &'a str,
    text: &'a str,
    at: usize,
    depth: usize,
    nodes: Vec<Node>,
}

impl<'a> Parser<'a> {
    fn parse(
        grammar: &'static Grammar,
        origin: &'a str,
        text: &'a str,
    ) -> Result<Vec<Node>, Error> {
        let mut parser = Self {
            grammar,
            origin,
            text,
            at: 0,
            depth: 0,
            nodes: Vec::new(),
        };
        if text.len() > MAX_LENGTH {
            return Err(parser.error(
                0,
                format!("an expression has at most {MAX_LENGTH} bytes; split it"),
            ));
        }
        parser.expression()?;
        if parser.rest().is_empty() {
            Ok(parser.nodes)
        } else {
            Err(parser.expected("an operator"))
        }
    }

    /// What is left, after any blanks and comments.
    fn rest(&mut self) -> &'a str {
        let mut rest = self.text[self.at..].trim_start();
        while rest.starts_with(self.grammar.comment) {
            rest = rest
                .split_once('\n')
                .map_or("", |(_, after)| after.trim_start());
        }
        self.at = self.text.len() - rest.len();
        rest
    }

    fn error(&self, at: usize, message: impl std::fmt::Display) -> Error {
        Error::new(message).at(self.origin, self.text, at)
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = self
            .rest()
            .chars()
            .next()
            .map_or("the end".into(), |next| format!("{next:?}"));
        self.error(self.at, format!("expected {what}, found {found}"))
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(&format!("'{token}'")))
        }
    }

    /// Takes a name, or a run of digits.
    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let extra = if rest.starts_with(|c: char| c.is_ascii_digit()) {
            &[]
        } else {
            self.grammar.in_names
        };
        let end =
            rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && !extra.contains(&c));
        let word = &rest[..end.unwrap_or(rest.len())];
        self.at += word.len();
        word
    }

    /// Takes one of some words, in either letter case.
    fn one_of<T: Clone>(&mut self, choices: &[(&str, T)]) -> Result<T, Error> {
        let word = self.word();
        let choice = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word));
        choice.map(|(_, value)| value.clone()).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.error(
                self.at - word.len(),
                format!("expected one of {}", names.join(", ")),
            )
        })
    }

    /// Takes `[item, item, …]`.
    fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.expect("[")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.expect("]").map(|()| items)
    }

    /// Adds a node that stands for the text from `start` to here.
    fn push(&mut self, op: Op, arguments: Vec<usize>, start: usize) -> usize {
        self.nodes.push(Node {
            op,
            arguments,
            span: start..self.at,
        });
        self.nodes.len() - 1
    }

    fn expression(&mut self) -> Result<usize, Error> {
        self.chain(self.grammar.operators)
    }

    fn chain(&mut self, levels: &[&[(&str, Binary)]]) -> Result<usize, Error> {
        let Some((operators, tighter)) = levels.split_first() else {
            return self.operand();
        };
        self.rest();
        let (start, mut left) = (self.at, self.chain(tighter)?);
        while let Some(&(_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            let right = self.chain(tighter)?;
            left = self.push(Op::Binary(operator), vec![left, right], start);
        }
        Ok(left)
    }

    fn number(&mut self) -> Result<usize, Error> {
        let (rest, start) = (self.rest(), self.at);
        let mut before = ' ';
        let end = rest.find(|c: char| {
            let sign = matches!(
                (std::mem::replace(&mut before, c), c),
                ('e' | 'E', '+' | '-')
            );
            !(c.is_ascii_alphanumeric() || c == '.' || sign)
        });
        let digits = &rest[..end.unwrap_or(rest.len())];
        self.at += digits.len();
        let value = digits.parse().ok().filter(|value: &f64| value.is_finite());
        let value = value.ok_or_else(|| self.error(start, format!("{digits:?} is no number")))?;
        Ok(self.push(Op::Number(value), Vec::new(), start))
    }

    fn operand(&mut self) -> Result<usize, Error> {
        let (next, start) = (self.rest().chars().next(), self.at);
        if self.depth == MAX_DEPTH {
            return Err(self.error(start, format!("brackets nest at most {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let node = match next {
            Some('0'..='9' | '.') => self.number()?,
            Some('a'..='z' | 'A'..='Z' | '_') => {
                let name = self.word();
                (self.grammar.named)(self, name, start)?
            }
            _ if self.eat("-") => {
                let arguments = vec![
                    self.push(Op::Number(-1.0), Vec::new(), start),
                    self.operand()?,
                ];
                self.push(Op::Binary(Binary::Multiply), arguments, start)
            }
            _ if self.eat("(") => {
                let inner = self.expression()?;
                self.expect(")").map(|()| inner)?
            }
            _ => return Err(self.expected("a number, a name or '('")),
        };
        self.depth -= 1;
        Ok(node)
    }
}
