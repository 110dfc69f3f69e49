//! Tables of text, such as CSV files and serial logs: a row for each frame, or for each run.
//!
//! The text is read several times, and no cells are kept, so a large table needs little memory.

mod columns;
mod decimal;
mod header;
mod rows;

use anyhow::{Context, Result, bail, ensure};
use goldcrest_arrays::Number;

use super::encoder::Encoder;
use super::{Reader, Samples, Values};
use crate::text;
use columns::Columns;
pub use decimal::DecimalMark;
use decimal::is_number;
use header::Header;
use rows::Table;

const PICK_COLUMNS: &str = "--columns picks the columns to use";

pub(super) fn read(text: String, reader: &Reader) -> Result<Samples> {
    let options = &reader.options.decoding;
    let table = Table::new(text, options.skip_lines, options.decimal);
    let header = Header::find(&table, &options.columns)?;
    let columns = Columns::choose(&table, &header, reader)?;
    let mark = match options.decimal {
        None => find_decimal_mark(&table, &header, &columns)?,
        mark => mark,
    };

    let mut encoder = Encoder::new(reader, options.values.unwrap_or(Values::Real));
    let (mut rows, mut previous_line) = (table.rows_from(header.data_line), None);
    let mut first_gap = None;
    while let Some(row) = rows.next()? {
        // Empty rows are skipped. But `""` alone is how a missing value is written in one column.
        if !(row.has_content() || (header.width == 1 && row.text == "\"\"")) {
            previous_line = previous_line.map(|line| line + u64::from(row.is_comment()));
            continue;
        }
        let expected_line = previous_line.replace(row.line).map(|line| line + 1);
        first_gap = first_gap.or(expected_line.filter(|&line| line < row.line));
        let result = columns.for_each_cell(row, |column, cell| {
            let pushed = parse(cell, mark, table.delimiter).and_then(|value| encoder.push(value));
            pushed.with_context(|| format!("line {}, column {}", row.line, column + 1))
        });
        match result {
            Err(error) if row.line == header.data_line && columns.row_count > 1 => {
                bail!("{error:#}. If that line is not data, pass --skip-lines {}", row.line)
            }
            result => result?,
        }
    }
    if !header.ignored_lines.is_empty() {
        let lines = text::short_list(&header.ignored_lines);
        reader.warn(format_args!("these lines above the data are ignored: {lines}"));
    }
    if let Some(line) = first_gap {
        reader.warn(format_args!("empty rows are skipped, starting with line {line}"));
    }

    let (row_count, column_count) = (columns.row_count, columns.count());
    check_shape(row_count, column_count, &table, reader)?;
    encoder.into_windows(reader.hop(if row_count == 1 { 1 } else { column_count }))
}

/// The mark of the first cell that is a number with only one of the two marks.
fn find_decimal_mark(
    table: &Table,
    header: &Header,
    columns: &Columns,
) -> Result<Option<DecimalMark>> {
    let (mut rows, mut mark) = (table.rows_from(header.data_line), None);
    while let Some(row) = rows.next()?.filter(|_| mark.is_none()) {
        if row.has_content() {
            // A row of the wrong width is reported when the values are read.
            let _ = columns.for_each_cell(row, |_, cell| {
                if mark.is_none() && cell.contains(['.', ',']) {
                    mark = DecimalMark::implied_by(cell);
                }
                Ok(())
            });
        }
    }
    Ok(mark)
}

/// `mark` is `None` if no cell of the table shows it.
fn parse(cell: &str, mark: Option<DecimalMark>, delimiter: u8) -> Result<Number> {
    ensure!(!cell.is_empty(), "the cell is empty, where other rows have a value");
    let quoted = || text::quoted(cell);
    let Some(number) = mark.unwrap_or(DecimalMark::Point).parse(cell) else {
        ensure!(!is_number(cell), "{} does not have the table's decimal mark", quoted());
        bail!("{} is not a number; {PICK_COLUMNS}", quoted())
    };
    // Semicolons come from the countries where a point groups thousands.
    let is_ambiguous = || cell.contains(',') || (cell.contains('.') && delimiter == b';');
    ensure!(
        mark.is_some() || !is_ambiguous(),
        "{} may have decimals or thousands; say which with --decimal point or --decimal comma",
        quoted()
    );
    Ok(number)
}

fn check_shape(rows: usize, columns: usize, table: &Table, reader: &Reader) -> Result<()> {
    let input = reader.input;
    let (own, wanted) = (text::shape(&[rows, columns]), text::shape(&input.shape));
    if !(columns == 1 || rows == 1 || input.has_frame_of(columns)) {
        let decimals = match (table.delimiter, columns) {
            (b',', 2) => ", and --decimal comma reads 1,5 as one number",
            _ => "",
        };
        bail!(
            "its rows and columns are {own}, which do not fit {wanted}; {PICK_COLUMNS}{decimals}"
        );
    }
    ensure!(
        input.count() > 0 && rows * columns >= input.count(),
        "its rows and columns are {own}, too few for {wanted}"
    );
    ensure!(
        reader.options.hop.is_some() || (rows * columns).is_multiple_of(input.count()),
        "its rows and columns are {own}, which do not fill whole runs of {wanted}; --hop cuts it \
         into windows, and {PICK_COLUMNS}"
    );
    Ok(())
}
