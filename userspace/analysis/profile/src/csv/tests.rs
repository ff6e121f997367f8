//! Holds the splitter to the `csv` crate, and its integers to the standard library.

use std::fmt::Write;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};

use ::csv::{QuoteStyle, ReaderBuilder, Terminator, WriterBuilder};
use fastrand::Rng;

use super::header::Column;
use super::parallel::read_in_parallel;
use super::reader::{BLOCK_BYTES, Reader};
use super::row::{Dialect, Row};
use crate::input::Input;

fn dialect(separator: u8, width: usize) -> Dialect {
    Dialect {
        separator,
        width,
        raw_quotes: None,
    }
}

#[test]
fn integers_of_every_length_are_those_of_the_standard_library() {
    let mut random = Rng::with_seed(1);
    for _ in 0..20_000 {
        let length = random.usize(1..22);
        let mut text: String = (0..length).map(|_| random.digit(10)).collect();
        if random.u8(..4) == 0 {
            // The first two are the neighbours of the digits in ASCII.
            let stray = random.choice(['/', ':', 'é', '-']).unwrap();
            text.insert(random.usize(1..=length), stray);
        }
        // The fast path depends on how many bytes follow the field.
        let line = format!("{text},{}", " ".repeat(random.usize(..9)));
        let mut row = Row::new(line.as_bytes(), dialect(b',', 2));
        assert!(row.advance());
        assert_eq!(row.integer(Column::FIRST), text.parse().ok(), "{text}");
    }
}

/// Returns a field of up to 90 characters, mostly far fewer, of which many are delimiters. It has
/// no blanks at its ends, since the splitter trims those.
fn random_field(random: &mut Rng) -> String {
    let alphabet: Vec<char> = "aaaaaa1é ,;\t|\"\"\n".chars().collect();
    let length = random.usize(..90) >> random.u32(..6);
    let field: String = (0..length)
        .map(|_| random.choice(&alphabet).unwrap())
        .collect();
    field.trim().into()
}

/// Returns a well-formed table in a random style of quoting and line ends. No row is blank.
fn random_table(random: &mut Rng, separator: u8, width: usize) -> Vec<u8> {
    let quoting = [
        QuoteStyle::Necessary,
        QuoteStyle::Always,
        QuoteStyle::NonNumeric,
    ];
    let line_ends = [Terminator::CRLF, Terminator::Any(b'\n')];
    let mut writer = WriterBuilder::new()
        .delimiter(separator)
        .quote_style(random.choice(quoting).unwrap())
        .terminator(random.choice(line_ends).unwrap())
        .from_writer(Vec::new());
    for _ in 0..50 {
        let fields: Vec<String> = (0..width).map(|_| random_field(random)).collect();
        if fields.iter().any(|field| !field.is_empty()) {
            writer.write_record(fields).unwrap();
        }
    }
    let mut table = writer.into_inner().unwrap();
    if random.bool() && table.ends_with(b"\"\n") {
        table.pop();
    }
    table
}

#[test]
fn well_formed_tables_are_split_as_the_csv_crate_splits_them() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let separator = random.choice(*b",;\t|").unwrap();
        let width = random.usize(1..6);
        let table = random_table(&mut random, separator, width);

        let mut reference = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .from_reader(&table[..]);
        let mut row = Row::new(&table, dialect(separator, width));
        for record in reference.records() {
            let record = record.unwrap();
            assert!(row.advance(), "seed {seed}");
            let expected: Vec<&str> = record.iter().collect();
            assert_eq!(row.texts().collect::<Vec<_>>(), expected, "seed {seed}");
        }
        assert!(!row.advance(), "seed {seed}");
    }
}

/// Opens a table of several blocks, in which each row holds its own number.
fn open_numbered_rows(folder: &gpmu_scratch::Folder) -> (Reader, usize) {
    let mut table = "row,padding\n".to_owned();
    let mut last_row = 1;
    while table.len() < 4 * BLOCK_BYTES {
        last_row += 1;
        writeln!(table, "{last_row},\"two\nlines of {:100}\"", "").unwrap();
    }
    let path = folder.path().join("rows.csv");
    std::fs::write(&path, table).unwrap();
    let input = Input::open(&path).unwrap();
    (Reader::open(&input.files[0]).unwrap(), last_row)
}

fn first_cells(row: &mut Row<'_>) -> Vec<usize> {
    let mut numbers = Vec::new();
    while row.advance() {
        numbers.push(row.integer(Column::FIRST).unwrap() as usize);
    }
    numbers
}

#[test]
fn blocks_are_merged_in_the_order_of_the_file() {
    let folder = gpmu_scratch::folder().unwrap();
    let (reader, last_row) = open_numbered_rows(&folder);
    let mut merged = Vec::new();
    let outcome = read_in_parallel(
        reader,
        &mut Vec::new(),
        |_: &mut (), row| first_cells(row),
        |numbers, origin| {
            assert_eq!(numbers[0], origin.first_row);
            merged.extend(numbers);
        },
    );
    assert!(outcome.is_ok());
    assert!(merged.into_iter().eq(2..=last_row));
}

#[test]
fn a_panic_in_one_worker_reaches_the_caller_and_hangs_no_other() {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let folder = gpmu_scratch::folder().unwrap();
        let (reader, _) = open_numbered_rows(&folder);
        let is_first_block = AtomicBool::new(true);
        let panic_once = |_: &mut (), _: &mut Row<'_>| {
            assert!(!is_first_block.swap(false, Ordering::Relaxed));
        };
        let read = || read_in_parallel(reader, &mut Vec::new(), panic_once, |(), _| {});
        let has_panicked = std::panic::catch_unwind(AssertUnwindSafe(read)).is_err();
        drop(folder);
        sender.send(has_panicked).unwrap();
    });
    let timeout = std::time::Duration::from_secs(60);
    assert_eq!(receiver.recv_timeout(timeout), Ok(true));
}
