//! Reads the right class of each sample.

use anyhow::{Context, Result, bail, ensure};
use goldcrest_arrays::{Array, Number, is_complex};

use crate::input::{Contents, Source};
use crate::{labels, text};

/// Returns a class for each of the `rows` rows of scores of each sample.
pub fn read(
    source: &Source,
    samples: usize,
    rows: usize,
    classes: usize,
    labels: Option<&[String]>,
) -> Result<Vec<usize>> {
    let count = samples.saturating_mul(rows);
    let truth = match Contents::open(source)? {
        Contents::Array(array) => from_array(&array, count, classes)?,
        Contents::Text(text) => from_text(&text, count, classes, labels)?,
        _ => bail!("it is neither an array nor text"),
    };
    let each = if rows > 1 { format!(", each with {rows} rows of scores") } else { String::new() };
    ensure!(
        truth.len() == count,
        "it has {}, but the input has {}{each}",
        text::plural(truth.len(), "answer"),
        text::plural(samples, "sample")
    );
    Ok(truth)
}

fn from_array(array: &Array, count: usize, classes: usize) -> Result<Vec<usize>> {
    ensure!(!is_complex(array.dtype), "it is {}", array.dtype);
    let values: Vec<_> = array.numbers().map(Number::to_f64).collect();
    let is_one_hot =
        values.len() != count && array.shape.len() > 1 && array.shape.last() == Some(&classes);
    let rows = values.chunks(if is_one_hot { classes } else { 1 }).enumerate();
    rows.map(|(index, row)| class_of(row, classes).with_context(|| format!("answer {index}")))
        .collect()
}

/// One class on each line, as a number, a label or a one-hot row; or all of them on one line. A
/// header may say which [`Columns`] to read.
fn from_text(
    text: &str,
    count: usize,
    classes: usize,
    labels: Option<&[String]>,
) -> Result<Vec<usize>> {
    let parse = |answer: &str| {
        let name = labels::unquoted(answer);
        if let Some(class) = labels.and_then(|labels| labels.iter().position(|l| *l == name)) {
            return Some(Ok(class));
        }
        let values: Option<Vec<_>> = cells(&name).map(number).collect();
        values.filter(|values| !values.is_empty()).map(|values| class_of(&values, classes))
    };
    let lines = (1..).zip(text.lines().map(labels::trim));
    let mut answers: Vec<(usize, &str)> =
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with("# ")).collect();
    if let (&[(number, line)], 2..) = (&answers[..], count) {
        answers = cells(line).map(|cell| (number, cell)).collect();
    }
    // If the count is right without a header, a first line that is not a class is a damaged answer.
    let has_header = answers.len() != count && answers.len() > 1 && parse(answers[0].1).is_none();
    let header = has_header.then(|| answers.remove(0).1);
    let columns = header.and_then(|header| Columns::find(header, labels));
    let classes = answers.iter().map(|&(line, answer)| {
        let answer = &columns.as_ref().map_or(answer.into(), |columns| columns.pick(answer));
        let class = parse(answer).with_context(|| match labels {
            Some(_) => format!("{} is not a class number or a label", text::quoted(answer)),
            None => {
                format!("{} is not a class number; for names, give --labels", text::quoted(answer))
            }
        });
        class.flatten().with_context(|| format!("line {line}"))
    });
    classes.collect()
}

/// The columns of a table that hold the answer, if its header names them.
struct Columns {
    delimiter: u8,
    /// The one named `label` or `class`, or the one-hot column of each class.
    indices: Vec<usize>,
}

impl Columns {
    fn find(header: &str, labels: Option<&[String]>) -> Option<Self> {
        let delimiter = b"\t;,".iter().copied().find(|byte| header.as_bytes().contains(byte))?;
        let names: Vec<_> =
            split(header, delimiter).iter().map(|name| name.trim().into()).collect();
        let column = |name: &str| labels::find(&names, name);
        // pandas sorts one-hot columns by name, so they need not be in the model's order.
        let one_hot = labels.and_then(|labels| labels.iter().map(|label| column(label)).collect());
        let indices = one_hot.or_else(|| Some(vec![column("label").or(column("class"))?]))?;
        Some(Self { delimiter, indices })
    }

    fn pick(&self, line: &str) -> String {
        let row = split(line, self.delimiter);
        let cells = self.indices.iter().map(|&index| row.get(index).unwrap_or_default().trim());
        cells.collect::<Vec<_>>().join(",")
    }
}

fn split(line: &str, delimiter: u8) -> csv::StringRecord {
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(line.as_bytes());
    reader.headers().cloned().unwrap_or_default()
}

/// pandas writes one-hot rows as `True` and `False`.
fn number(cell: &str) -> Option<f64> {
    let cell = cell.trim_matches('"').to_ascii_lowercase();
    cell.parse().ok().or_else(|| cell.parse::<bool>().ok().map(f64::from))
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split([',', ';', '\t', ' ']).filter(|cell| !cell.is_empty())
}

/// The class that a single number or a one-hot row stands for.
fn class_of(values: &[f64], classes: usize) -> Result<usize> {
    if let &[value] = values {
        ensure!(
            value.fract() == 0.0 && (0.0..classes as f64).contains(&value),
            "{value} is not a class; the model's classes are 0 to {}",
            classes - 1
        );
        return Ok(value as usize);
    }
    let zeros = values.iter().filter(|&&value| value == 0.0).count();
    let one = values.iter().position(|&value| value == 1.0);
    one.filter(|_| values.len() == classes && zeros + 1 == classes).with_context(|| {
        format!("[{}] is not a one-hot row of {classes} classes", text::short_list(values))
    })
}
