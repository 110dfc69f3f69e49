//! Tables of sensor readings: a row for each frame, or for each run.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::numerals::{Mark, is_number};
use super::{Args, Source, Target, Values};
use crate::array::Number;
use crate::text;

const PICK: &str = "--columns picks the columns to use";
/// The most columns that a message lists.
const MAX_NAMES: usize = 40;

struct Row {
    line: u64,
    /// Up to the last that is not empty.
    cells: Vec<String>,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn numbers(&self) -> usize {
        self.cells.iter().filter(|cell| is_number(cell)).count()
    }

    /// A spreadsheet's `#N/A` or `#DIV/0!` is not one.
    fn is_comment(&self) -> bool {
        self.cell(0).split_whitespace().next() == Some("#")
    }
}

pub fn read(text: &str, args: &Args, target: &Target) -> Result<Source> {
    let delimiter = delimiter(text);
    let mut above = rows(text, delimiter)?;
    let mut data = above.split_off(first_data_row(&above).context("it holds no rows of numbers")?);
    data.retain(|row| !row.is_comment());
    let columns = match &args.columns[..] {
        [] => numeric_columns(&above, &data, target),
        names => named_columns(&above, &data, names)?,
    };
    let numbers = numbers(&data, &columns, args.decimal, delimiter)?;

    let (shape, count) = (target.info.shape(), target.info.count());
    let (own, wanted) = (text::shape(&[data.len(), columns.len()]), text::shape(shape));
    let mut frames = shape.iter().rev().scan(1, |len, &axis| {
        *len *= axis as usize;
        Some(*len)
    });
    ensure!(
        columns.len() == 1 || data.len() == 1 || frames.any(|len| len == columns.len()),
        "its rows and columns are {own}, which do not fit {wanted}; {PICK}"
    );
    ensure!(
        count > 0 && numbers.len() >= count,
        "its rows and columns are {own}, too few for {wanted}"
    );
    ensure!(
        args.hop.is_some() || numbers.len().is_multiple_of(count),
        "its rows and columns are {own}, which do not fill whole runs of {wanted}; --hop cuts it into windows, and {PICK}"
    );
    let bytes = target.store(numbers.into_iter(), args.values.unwrap_or(Values::Real))?;
    let row_len = if data.len() == 1 { 1 } else { columns.len() };
    Ok(target.windows(bytes, args.hop.map(|hop| hop.get().saturating_mul(row_len))))
}

/// The first that most lines with a digit have. Commas come late, since they may be decimal marks.
fn delimiter(text: &str) -> u8 {
    let lines = text.lines().rev().map(str::trim).filter(|line| !line.starts_with('#'));
    let lines: Vec<_> =
        lines.filter(|line| line.contains(|c: char| c.is_ascii_digit())).take(100).collect();
    let is_common = |&mark: &u8| {
        2 * lines.iter().filter(|line| line.contains(char::from(mark))).count() >= lines.len()
    };
    b"\t;|, ".iter().copied().find(is_common).unwrap_or(b',')
}

/// The rows that are not empty.
fn rows(text: &str, delimiter: u8) -> Result<Vec<Row>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    let mut rows = Vec::new();
    for record in reader.from_reader(text.as_bytes()).records() {
        let record = record?;
        // A record's position is that of the blank lines before it.
        let line = record.position().map_or(0, |at| {
            at.line()
                + text.bytes().skip(at.byte() as usize).take_while(|&b| b == b'\n').count() as u64
        });
        // After a space, the reader takes quotes for text.
        let cells = record.iter().map(|cell| cell.trim().trim_matches('"').to_owned());
        let mut cells: Vec<_> =
            cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        if !cells.is_empty() {
            rows.push(Row { line, cells });
        }
    }
    Ok(rows)
}

/// Titles and a header may come first. A title can hold a number, but then it has words too and
/// fewer cells than the table, or lies above the header. Any other row with a number is data, so
/// that a slip in the first row is reported and not skipped.
fn first_data_row(rows: &[Row]) -> Option<usize> {
    let mut widths = BTreeMap::<_, usize>::new();
    rows.iter().for_each(|row| *widths.entry(row.cells.len()).or_default() += 1);
    let (width, _) = widths.into_iter().max_by_key(|&(_, count)| count)?;
    let is_header = |row: &Row| row.cells.len() >= width && row.numbers() == 0 && !row.is_comment();
    let is_title = |at: usize| {
        let (row, numbers) = (&rows[at], rows[at].numbers());
        let has_words = numbers < row.cells.iter().filter(|cell| !cell.is_empty()).count();
        numbers == 0
            || row.is_comment()
            || (has_words && (row.cells.len() < width || rows.get(at + 1).is_some_and(is_header)))
    };
    (0..rows.len()).find(|&at| !is_title(at))
}

fn width(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.cells.len()).max().unwrap_or(0)
}

/// The columns that hold any number. A model does not name its features, so the user is told which.
fn numeric_columns(above: &[Row], data: &[Row], target: &Target) -> Vec<usize> {
    // For each column: nothing, only words, or some number.
    let mut holds_number = vec![None; width(data)];
    for (column, cell) in data.iter().flat_map(|row| row.cells.iter().enumerate()) {
        if !cell.is_empty() && holds_number[column] != Some(true) {
            // One row cannot tell a column of words from a slip.
            holds_number[column] = Some(data.len() == 1 || is_number(cell));
        }
    }
    let with = |kind| {
        (0..holds_number.len()).filter(|&c| holds_number[c] == Some(kind)).collect::<Vec<_>>()
    };
    let (numeric, worded) = (with(true), with(false));
    if !worded.is_empty() {
        let columns = text::list(worded.iter().map(|column| format!("column {}", column + 1)));
        target.note(format_args!("left out, for holding no numbers: {columns}"));
    }
    match above.last().filter(|header| header.cells.len() == holds_number.len()) {
        Some(header) if (2..=MAX_NAMES).contains(&numeric.len()) => {
            let names = text::list(numeric.iter().map(|&column| text::quoted(header.cell(column))));
            target.explain(format_args!("the columns are taken in the order {names}; {PICK}"));
        }
        // This is the header that pandas writes for columns without names.
        None if data.len() > 1
            && numeric.len() > 1
            && numeric.iter().enumerate().all(|(i, &c)| data[0].cell(c).parse() == Ok(i)) =>
        {
            target.note(
                "its first row counts up from 0, and is taken as data; delete it if it is a header",
            );
        }
        _ => {}
    }
    numeric
}

fn named_columns(above: &[Row], data: &[Row], wanted: &[String]) -> Result<Vec<usize>> {
    let width = width(data);
    let find = |name: &str| {
        let named = above.iter().rev().find_map(|row| {
            let names = row.cells.iter().filter(|cell| *cell != "#");
            names
                .map(|cell| cell.trim_start_matches(['#', ' ']))
                .position(|cell| cell.eq_ignore_ascii_case(name))
        });
        let counted = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < width);
        named.or_else(counted).with_context(|| {
            let has = match above.last() {
                Some(header) => {
                    text::list(header.cells.iter().take(MAX_NAMES).map(|cell| text::quoted(cell)))
                }
                None => format!("1 to {width}, with no header"),
            };
            format!("it has no column {}; its columns are {has}", text::quoted(name))
        })
    };
    wanted.iter().map(|name| find(name.trim())).collect()
}

fn numbers(
    data: &[Row],
    columns: &[usize],
    mark: Option<Mark>,
    delimiter: u8,
) -> Result<Vec<Number>> {
    let cells = || data.iter().flat_map(|row| columns.iter().map(move |&column| (row, column)));
    let mark = mark.or_else(|| Mark::shown_by(cells().map(|(row, column)| row.cell(column))));
    let parse = |(row, column): (&Row, usize)| {
        let cell = row.cell(column);
        let place = || format!("line {}, column {}", row.line, column + 1);
        ensure!(!cell.is_empty(), "{} is empty, where other rows have a value", place());
        let Some(number) = mark.unwrap_or(Mark::Point).parse(cell) else {
            let advice = if is_number(cell) {
                " with the decimal mark of the others".into()
            } else {
                format!("; {PICK}")
            };
            bail!("{}: {} is not a number{advice}", place(), text::quoted(cell))
        };
        // Semicolons come from the countries where a point groups thousands.
        let is_open = cell.contains(',') || (cell.contains('.') && delimiter == b';');
        ensure!(
            mark.is_some() || !is_open,
            "{}: {} may have decimals or thousands; say which with --decimal point or --decimal comma",
            place(),
            text::quoted(cell)
        );
        Ok(number)
    };
    cells().map(parse).collect()
}
