//! Tables of sensor readings: a row for each frame, or for each run.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::numerals::{Mark, is_number};
use super::{Args, Source, Target, Values};
use crate::array::Number;
use crate::text;

const PICK: &str = "--columns picks the columns to use";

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

    fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }
}

pub fn read(text: &str, args: &Args, target: &Target) -> Result<Source> {
    let delimiter = delimiter(text);
    let mut above = rows(text, delimiter)?;
    let mut data = above.split_off(first_data_row(&above).context("it holds no rows of numbers")?);
    data.retain(|row| !row.is_comment());
    let columns = columns(&above, &data, &args.columns)?;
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

/// The indices of the columns that were asked for, or else of all that are not empty.
fn columns(above: &[Row], data: &[Row], wanted: &[String]) -> Result<Vec<usize>> {
    let width = data.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    if wanted.is_empty() {
        let mut is_used = vec![false; width];
        for row in data {
            is_used
                .iter_mut()
                .zip(&row.cells)
                .for_each(|(is_used, cell)| *is_used |= !cell.is_empty());
        }
        return Ok((0..width).filter(|&column| is_used[column]).collect());
    }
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
                    text::list(header.cells.iter().take(40).map(|cell| text::quoted(cell)))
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
