//! Chooses the columns of a table to read.

use anyhow::{Context, Result, bail, ensure};

use super::PICK_COLUMNS;
use super::decimal::is_number;
use super::header::Header;
use super::rows::{Row, Table, is_time};
use crate::input::Reader;
use crate::text;

/// What a column holds. A later variant wins over an earlier one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kind {
    Empty,
    /// Words without digits, dates or times.
    Words,
    /// Text with digits in it, such as `x=1.5` or `1.5 g`. It may hide a reading.
    Mixed,
    /// At least one number.
    Numbers,
}

pub struct Columns {
    kinds: Vec<Kind>,
    /// A name for each column, or none at all.
    names: Vec<String>,
    /// The first column holds row numbers or row names.
    has_index: bool,
    /// The most cells that a row may have.
    max_width: usize,
    /// The fewest cells that a row may have.
    min_width: usize,
    /// The columns of `--columns`, in its order.
    chosen: Option<Vec<usize>>,
    pub row_count: usize,
}

impl Columns {
    pub fn choose(table: &Table, header: &Header, reader: &Reader) -> Result<Self> {
        let mut columns = Self::survey(table, header)?;
        if reader.options.decoding.columns.is_empty() {
            columns.choose_numeric(table, header, reader)?;
        } else {
            let mut chosen = Vec::new();
            for wanted in &reader.options.decoding.columns {
                chosen.extend(columns.find(wanted.trim(), header, reader)?);
            }
            columns.chosen = Some(chosen);
        }
        Ok(columns)
    }

    pub fn count(&self) -> usize {
        self.chosen.as_ref().map_or_else(|| self.numeric().count(), Vec::len)
    }

    /// Calls `visit` with the index and the text of each chosen cell of `row`.
    pub fn for_each_cell(
        &self,
        row: &Row,
        mut visit: impl FnMut(usize, &str) -> Result<()>,
    ) -> Result<()> {
        // A lost or an extra delimiter would shift the cells after it.
        let count = row.cells().count();
        if count < self.min_width || (count > self.max_width && row.width() > self.max_width) {
            let usual = count.clamp(self.min_width, self.max_width.max(self.min_width));
            bail!(
                "line {} has {}, where other rows have {usual}: {}",
                row.line,
                text::plural(row.width(), "cell"),
                text::quoted(row.text)
            );
        }
        match &self.chosen {
            Some(chosen) => {
                let needed = chosen.iter().max().map_or(0, |last| last + 1);
                let cells: Vec<_> = row.cells().take(needed).collect();
                chosen.iter().try_for_each(|&at| visit(at, cells.get(at).unwrap_or(&"")))
            }
            None => {
                let cells = row.cells().chain(std::iter::repeat("")).take(self.kinds.len());
                let mut cells = cells.enumerate().filter(|&(at, _)| self.is_numeric(at));
                cells.try_for_each(|(at, cell)| visit(at, cell))
            }
        }
    }

    fn is_numeric(&self, column: usize) -> bool {
        self.kinds[column] == Kind::Numbers && !(self.has_index && column == 0)
    }

    fn numeric(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&column| self.is_numeric(column))
    }

    /// Reads all the data once, to see what each column holds.
    fn survey(table: &Table, header: &Header) -> Result<Self> {
        let (mut kinds, mut row_count) = (vec![Kind::Empty; header.width], 0);
        let (mut first_index, mut counts_up, mut has_quoted_names) = (None, true, true);
        let mut rows = table.rows_from(header.data_line);
        while let Some(row) = rows.next()? {
            if !row.has_content() {
                continue;
            }
            for (column, cell) in row.cells().enumerate().filter(|(_, cell)| !cell.is_empty()) {
                kinds.resize(kinds.len().max(column + 1), Kind::Empty);
                if kinds[column] != Kind::Numbers && Kind::of(cell) > kinds[column] {
                    kinds[column] = Kind::of(cell);
                }
            }
            if counts_up {
                let index = row.first_cell().parse::<usize>().ok();
                let first = *first_index.get_or_insert(index.unwrap_or(0).min(1));
                counts_up = index == Some(first + row_count);
            }
            has_quoted_names &= row.text.starts_with('"') && !row.text.ends_with('"');
            row_count += 1;
        }

        let mut names = header.row.as_ref().map(|row| names(row, header.width)).unwrap_or_default();
        // R and pandas write no name above the row names. But one name above `1,5` and `2,7` may
        // mean decimal commas.
        let may_be_decimals = table.delimiter == b',' && header.width == 2;
        let is_comment = header.row.as_ref().is_some_and(Row::is_comment);
        let has_row_numbers = counts_up && row_count > 1 && !may_be_decimals && !is_comment;
        if !names.is_empty()
            && names.len() + 1 == header.width
            && (has_quoted_names || has_row_numbers)
        {
            names.insert(0, String::new());
        }
        if names.len() < header.width {
            names.clear();
        }
        let is_unnamed = |name: &String| name.is_empty() || (name == "#" && !is_comment);
        let has_index = names.first().is_some_and(is_unnamed) && (counts_up || has_quoted_names);
        let max_width = names.len().max(header.padded_width).max(header.width);
        let last_number = kinds[..header.width].iter().rposition(|&kind| kind == Kind::Numbers);
        let min_width = last_number.map_or(0, |column| column + 1);
        kinds.truncate(max_width);
        Ok(Self { kinds, names, has_index, max_width, min_width, chosen: None, row_count })
    }

    /// Takes every column that holds numbers. A model does not name its features, so the user is
    /// told which columns those are.
    fn choose_numeric(&mut self, table: &Table, header: &Header, reader: &Reader) -> Result<()> {
        // Such text is read as a number, which fails with its line and column. In a single row,
        // words cannot be told from a damaged value.
        let (is_single_row, has_names) = (self.row_count == 1, !self.names.is_empty());
        let has_numbers = self.kinds.contains(&Kind::Numbers);
        for kind in self.kinds.iter_mut().filter(|kind| **kind != Kind::Empty) {
            if is_single_row || !has_numbers || (*kind == Kind::Mixed && !has_names) {
                *kind = Kind::Numbers;
            }
        }

        let describe = |column: usize| match self.names.get(column) {
            Some(name) if !name.is_empty() => text::quoted(name),
            _ => format!("column {}", column + 1),
        };
        let is_left_out = |&column: &usize| {
            let is_named = self.names.get(column).is_some_and(|name| !name.is_empty());
            !self.is_numeric(column) && (self.kinds[column] != Kind::Empty || is_named)
        };
        let left_out = text::short_list((0..self.kinds.len()).filter(is_left_out).map(describe));
        if !left_out.is_empty() {
            reader.warn(format_args!("left out, as text or row numbers: {left_out}"));
        }
        if has_names && self.count() > 1 {
            let names = text::short_list(self.numeric().map(describe));
            reader.note_default(format_args!(
                "the columns are taken in the order {names}; {PICK_COLUMNS}"
            ));
        } else if self.count() > 1
            && !is_single_row
            && let Some(row) = table.rows_from(header.data_line).next()?
        {
            // pandas writes this header for columns that have no names.
            let cells = row.cells().zip(&self.kinds).filter(|(_, kind)| **kind == Kind::Numbers);
            if cells.enumerate().all(|(index, (cell, _))| cell.parse() == Ok(index)) {
                reader.warn(format_args!(
                    "line {0} counts up from 0, and is taken as data; if it is a header, pass \
                     --skip-lines {0}",
                    row.line
                ));
            }
        }
        Ok(())
    }

    /// The columns that one item of `--columns` means. An exact name wins over one in another case.
    fn find(
        &self,
        wanted: &str,
        header: &Header,
        reader: &Reader,
    ) -> Result<std::ops::Range<usize>> {
        let lowercase = wanted.to_lowercase();
        let tests: [&dyn Fn(&str) -> bool; 2] =
            [&|name| name == wanted, &|name| name.to_lowercase() == lowercase];
        for is_match in tests {
            let mut matches = (0..self.names.len()).filter(|&at| is_match(&self.names[at]));
            if let Some(first) = matches.next() {
                let others: Vec<_> = matches.map(|column| column + 1).collect();
                ensure!(
                    others.is_empty(),
                    "{} could be any of columns {}, {}; give the number of one",
                    text::quoted(wanted),
                    first + 1,
                    text::short_list(others)
                );
                if self.names[first] != wanted {
                    let [wanted, found] = [wanted, &self.names[first]].map(text::quoted);
                    reader.note_default(format_args!(
                        "it has no column {wanted}, so {found} is used"
                    ));
                }
                return Ok(first..first + 1);
            }
        }

        let width = self.kinds.len();
        let number = |text: &str| text.parse().ok().filter(|number| (1..=width).contains(number));
        let (first, last) = wanted.split_once('-').unwrap_or((wanted, wanted));
        let range = number(first).zip(number(last)).filter(|(first, last)| first <= last);
        range.map(|(first, last)| first - 1..last).with_context(|| {
            let columns = match &header.row {
                _ if !self.names.is_empty() => {
                    text::short_list(self.names.iter().map(|name| text::quoted(name)))
                }
                Some(row) => format!(
                    "1 to {width}. Line {} is not their header, because it has {}. If commas are \
                     decimal marks, pass --decimal comma",
                    row.line,
                    text::plural(row.width(), "cell")
                ),
                None => format!("1 to {width}, with no header"),
            };
            format!("it has no column {}; its columns are {columns}", text::quoted(wanted))
        })
    }
}

impl Kind {
    fn of(cell: &str) -> Self {
        if is_number(cell) {
            Self::Numbers
        } else if is_time(cell) || !cell.contains(|c: char| c.is_ascii_digit()) {
            Self::Words
        } else {
            Self::Mixed
        }
    }
}

/// The cells of a header. NumPy writes it as a comment, and that `#` is not a column.
fn names(row: &Row, data_width: usize) -> Vec<String> {
    let mut names: Vec<_> = row.cells().take(row.width()).map(String::from).collect();
    if row.is_comment() && row.first_cell() == "#" && names.len() != data_width {
        names.remove(0);
    } else if let Some(first) = names.first_mut().filter(|first| *first != "#") {
        *first = first.trim_start_matches(['#', ' ']).into();
    }
    // A comment or a title that is split at spaces has more words than there are columns.
    if (row.is_comment() || row.is_split_at_spaces()) && names.len() > data_width {
        names.clear();
    }
    names
}
