//! The recursive-descent parser that both languages share.
//!
//! It knows numbers, brackets, unary minus and binary operators. A [`Grammar`] supplies the
//! operators and parses all that starts with a name. A method that parses a value adds its nodes to
//! a flat list, and returns the index of the last.

use std::fmt::Display;

use crate::error::Error;
use crate::expression::{Binary, Node, Op};
use crate::nesting::MAX_DEPTH;

/// The most bytes in an expression.
const MAX_LENGTH: usize = 16 * 1024;

/// The operators that have one precedence, each with its token. A token that is the start of
/// another, as `<` is of `<=`, must come after it.
type Precedence = &'static [(&'static str, Binary)];

/// What sets one language apart from the other.
pub(super) struct Grammar {
    /// The binary operators, loosest first. All associate to the left.
    pub(super) precedences: &'static [Precedence],
    /// The start of a comment, which runs to the end of the line.
    pub(super) comment: &'static str,
    /// What a name may hold besides letters, digits and `_`.
    pub(super) extra_name_chars: &'static [char],
    /// Parses a name or a call. `name` has been consumed, and began at the byte `start`.
    pub(super) name_or_call: fn(&mut Parser<'_>, name: &str, start: usize) -> Result<usize, Error>,
}

pub(super) struct Parser<'a> {
    grammar: &'static Grammar,
    origin: &'a str,
    text: &'a str,
    /// The first byte that has not been consumed.
    pub(super) offset: usize,
    /// How many operands are open inside each other.
    depth: usize,
    nodes: Vec<Node>,
}

/// Parses `text` into nodes, of which the last is the result. Errors name `origin`.
pub(super) fn parse(
    grammar: &'static Grammar,
    origin: &str,
    text: &str,
) -> Result<Vec<Node>, Error> {
    let mut parser = Parser {
        grammar,
        origin,
        text,
        offset: 0,
        depth: 0,
        nodes: Vec::new(),
    };
    if text.len() > MAX_LENGTH {
        let message = format!("an expression has at most {MAX_LENGTH} bytes; split it");
        return Err(parser.error_at(0, message));
    }
    parser.expression()?;
    if !parser.skip_blanks().is_empty() {
        return Err(parser.expected("an operator"));
    }
    Ok(parser.nodes)
}

/// The length of the number with which `text` starts. Letters count as part of it, so that `1x` is
/// reported as a bad number.
fn number_length(text: &str) -> usize {
    let mut previous = ' ';
    for (offset, character) in text.char_indices() {
        let is_exponent_sign = matches!(previous, 'e' | 'E') && matches!(character, '+' | '-');
        if !(character.is_ascii_alphanumeric() || character == '.' || is_exponent_sign) {
            return offset;
        }
        previous = character;
    }
    text.len()
}

impl<'a> Parser<'a> {
    /// Consumes blanks and comments, and returns the text that is left.
    pub(super) fn skip_blanks(&mut self) -> &'a str {
        let mut rest = self.text[self.offset..].trim_start();
        while rest.starts_with(self.grammar.comment) {
            let (_, next_line) = rest.split_once('\n').unwrap_or_default();
            rest = next_line.trim_start();
        }
        self.offset = self.text.len() - rest.len();
        rest
    }

    pub(super) fn error_at(&self, offset: usize, message: impl Display) -> Error {
        Error::new(message).at(self.origin, self.text, offset)
    }

    /// The error that `what` should come next.
    fn expected(&mut self, what: &str) -> Error {
        let found = match self.skip_blanks().chars().next() {
            Some(character) => format!("{character:?}"),
            None => "the end".into(),
        };
        self.error_at(self.offset, format!("expected {what}, found {found}"))
    }

    /// Consumes `token` if it comes next, and returns whether it did.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.skip_blanks().starts_with(token);
        if found {
            self.offset += token.len();
        }
        found
    }

    /// Consumes `token`, which must come next.
    pub(super) fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(&format!("'{token}'")))
        }
    }

    /// Consumes a name or a run of digits. The result is empty if neither comes next.
    pub(super) fn word(&mut self) -> &'a str {
        let rest = self.skip_blanks();
        let is_name = !rest.starts_with(|c: char| c.is_ascii_digit());
        let extra_chars = self.grammar.extra_name_chars;
        let is_in_word = |c: char| {
            c.is_ascii_alphanumeric() || c == '_' || (is_name && extra_chars.contains(&c))
        };
        let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
        self.offset += length;
        &rest[..length]
    }

    /// Consumes one of some keywords, in either letter case, and returns its value.
    pub(super) fn keyword<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T, Error> {
        let word = self.word();
        for &(keyword, value) in choices {
            if keyword.eq_ignore_ascii_case(word) {
                return Ok(value);
            }
        }
        let keywords: Vec<&str> = choices.iter().map(|&(keyword, _)| keyword).collect();
        let message = format!("expected one of {}", keywords.join(", "));
        Err(self.error_at(self.offset - word.len(), message))
    }

    /// Parses `[item, item, …]`, which has at least one item.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.expect("[")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.expect("]")?;
        Ok(items)
    }

    /// Adds a node that stands for the text from `start` to here, and returns its index.
    pub(super) fn push(&mut self, op: Op, arguments: Vec<usize>, start: usize) -> usize {
        self.nodes.push(Node {
            op,
            arguments,
            span: start..self.offset,
        });
        self.nodes.len() - 1
    }

    pub(super) fn expression(&mut self) -> Result<usize, Error> {
        self.binary(self.grammar.precedences)
    }

    /// Parses values that are joined by operators of the first of `precedences`.
    fn binary(&mut self, precedences: &[Precedence]) -> Result<usize, Error> {
        let Some((&operators, tighter)) = precedences.split_first() else {
            return self.operand();
        };
        self.skip_blanks();
        let start = self.offset;
        let mut left = self.binary(tighter)?;
        while let Some(operator) = self.eat_operator(operators) {
            let right = self.binary(tighter)?;
            left = self.push(Op::Binary(operator), vec![left, right], start);
        }
        Ok(left)
    }

    fn eat_operator(&mut self, operators: Precedence) -> Option<Binary> {
        for &(token, operator) in operators {
            if self.eat(token) {
                return Some(operator);
            }
        }
        None
    }

    fn number(&mut self) -> Result<usize, Error> {
        let rest = self.skip_blanks();
        let start = self.offset;
        let digits = &rest[..number_length(rest)];
        self.offset += digits.len();
        match digits.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(self.push(Op::Number(value), Vec::new(), start)),
            _ => Err(self.error_at(start, format!("{digits:?} is no number"))),
        }
    }

    /// Parses a number, a name, a call, a negation or an expression in brackets.
    fn operand(&mut self) -> Result<usize, Error> {
        let next = self.skip_blanks().chars().next();
        let start = self.offset;
        if self.depth == MAX_DEPTH {
            let message = format!("brackets nest at most {MAX_DEPTH} deep");
            return Err(self.error_at(start, message));
        }
        self.depth += 1;
        let node = match next {
            Some('0'..='9' | '.') => self.number()?,
            Some('a'..='z' | 'A'..='Z' | '_') => {
                let name = self.word();
                (self.grammar.name_or_call)(self, name, start)?
            }
            Some('-') => {
                self.expect("-")?;
                let minus_one = self.push(Op::Number(-1.0), Vec::new(), start);
                let value = self.operand()?;
                self.push(Op::Binary(Binary::Multiply), vec![minus_one, value], start)
            }
            Some('(') => {
                self.expect("(")?;
                let inner = self.expression()?;
                self.expect(")")?;
                inner
            }
            _ => return Err(self.expected("a number, a name or '('")),
        };
        self.depth -= 1;
        Ok(node)
    }
}
