//! Text for a terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use goldcrest::TensorInfo;

/// `text` with escapes for whatever would not show as itself, such as a terminal's control codes.
pub fn printable(text: &str) -> String {
    const PLAIN: [char; 3] = ['"', '\'', '\\'];
    let pieces = text.split_inclusive(PLAIN).map(|piece| {
        let body = piece.strip_suffix(PLAIN).unwrap_or(piece);
        format!("{}{}", body.escape_debug(), &piece[body.len()..])
    });
    pieces.collect()
}

/// The start of some text from a file, fit to stand in one line of a message.
pub fn quoted(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("\"{}{}\"", printable(&start), if start.len() < text.len() { "..." } else { "" })
}

pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// Writes to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn note(message: impl Display) {
    tell(format_args!("note: {message}"));
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn shape<T: Display>(axes: &[T]) -> String {
    format!("[{}]", list(axes))
}

/// `1 row`, `2 rows`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `input 0 "name" (int8 [1, 28, 28])`.
pub fn port(kind: &str, index: usize, info: &TensorInfo) -> String {
    format!("{kind} {index} {} ({} {})", quoted(info.name()), info.dtype(), shape(info.shape()))
}

/// Writes rows in columns. A title that starts with `>` aligns its column to the right.
pub fn table<const N: usize>(
    out: &mut impl Write,
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let header = titles.map(|title| title.trim_start_matches('>').to_owned());
    let rows: Vec<_> = [header].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        // One long cell overflows its column rather than widen every row.
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(48)
    });
    for row in &rows {
        let cells = row.iter().zip(widths).zip(titles).map(|((cell, width), title)| {
            if title.starts_with('>') {
                format!("  {cell:>width$}")
            } else {
                format!("  {cell:width$}")
            }
        });
        writeln!(out, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_are_escaped_and_words_are_not() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}\u{9b}"), r"a\u{1b}[2J\n\u{202e}\u{9b}");
        assert_eq!(printable(r#"C:\it's "größe" 猫"#), r#"C:\it's "größe" 猫"#);
        assert_eq!(printable("cafe\u{301}"), "cafe\u{301}");
    }
}
