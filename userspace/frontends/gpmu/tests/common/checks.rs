//! Reads values out of gpmu's output, and makes assertions about them.
//!
//! A value of the wrong type fails the test, at the line of the caller.

use std::fmt::Display;

use serde_json::Value;

/// Returns one column of a table, as an array that can be compared with `json!([…])`.
pub fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// Returns the rows that have this text in a column.
pub fn rows_where(rows: &[Value], name: &str, wanted: &str) -> Vec<Value> {
    let matching = rows.iter().filter(|row| row[name] == wanted);
    matching.cloned().collect()
}

/// Returns the first row that has this value in a column.
#[track_caller]
pub fn find_row<'a>(rows: &'a [Value], name: &str, wanted: impl Into<Value>) -> &'a Value {
    let wanted = wanted.into();
    match rows.iter().find(|row| row[name] == wanted) {
        Some(row) => row,
        None => panic!("no row has the {name} {wanted}: {rows:?}"),
    }
}

/// Adds up the numbers in a column.
pub fn sum(rows: &[Value], name: &str) -> f64 {
    rows.iter().filter_map(|row| row[name].as_f64()).sum()
}

/// Adds up the whole numbers in a column.
pub fn integer_sum(rows: &[Value], name: &str) -> u64 {
    rows.iter().filter_map(|row| row[name].as_u64()).sum()
}

/// Returns a value that must be a number.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    match value.as_f64() {
        Some(number) => number,
        None => panic!("{value} is not a number"),
    }
}

/// Returns a value that must be a whole number, and not negative.
#[track_caller]
pub fn integer(value: &Value) -> u64 {
    match value.as_u64() {
        Some(integer) => integer,
        None => panic!("{value} is not a whole number"),
    }
}

/// Returns a value that must be a string.
#[track_caller]
pub fn string(value: &Value) -> &str {
    match value.as_str() {
        Some(string) => string,
        None => panic!("{value} is not a string"),
    }
}

/// Returns a value that must be an array.
#[track_caller]
pub fn array(value: &Value) -> &[Value] {
    match value.as_array() {
        Some(array) => array,
        None => panic!("{value} is not an array"),
    }
}

/// Returns each run of digits in a text, so that a table, CSV and JSON can be checked alike.
pub fn digit_runs(text: &str) -> Vec<&str> {
    text.split(|character: char| !character.is_ascii_digit())
        .filter(|run| !run.is_empty())
        .collect()
}

/// Asserts that a text, or a JSON value as it is printed, contains `wanted`.
#[track_caller]
pub fn assert_contains(text: impl Display, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in: {text}");
}

/// Asserts that a text, or a JSON value as it is printed, does not contain `unwanted`.
#[track_caller]
pub fn assert_lacks(text: impl Display, unwanted: &str) {
    let text = text.to_string();
    assert!(!text.contains(unwanted), "{unwanted:?} is in: {text}");
}

/// Asserts that two numbers differ by less than `tolerance`.
#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() < tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}
