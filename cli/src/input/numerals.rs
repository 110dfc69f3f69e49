//! Numbers as spreadsheets and loggers write them, with either decimal mark.

use crate::array::Number;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Mark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Mark {
    /// The number in `cell`, if this is its decimal mark.
    pub fn parse(self, cell: &str) -> Option<Number> {
        let (decimal, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let cell = cell.replace('\u{2212}', "-");
        let (whole, fraction) =
            cell.split_once(decimal).map_or((&*cell, None), |(w, f)| (w, Some(f)));
        let unsigned = whole.trim_start_matches(['-', '+']);
        let groups: Vec<_> =
            unsigned.split([other, '\'', '\u{2019}', '\u{a0}', '\u{202f}']).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
        {
            let is_grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && rest.iter().all(|group| group.len() == 3)
                && groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
            is_grouped.then_some(())?;
        }
        let plain = [&whole[..whole.len() - unsigned.len()], &groups.concat()].concat();
        Number::parse(&fraction.map_or(plain.clone(), |fraction| format!("{plain}.{fraction}")))
    }

    /// The mark that the first cell which can tell has.
    pub fn shown_by<'a>(mut cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        cells.find_map(|cell| match (Self::Point.parse(cell), Self::Comma.parse(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        })
    }
}

pub fn is_number(cell: &str) -> bool {
    Mark::Point.parse(cell).or_else(|| Mark::Comma.parse(cell)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_other_mark_only_groups_thousands() {
        let value = |mark: Mark, cell| mark.parse(cell).map(Number::to_f64);
        assert_eq!(value(Mark::Point, "-1,234.5"), Some(-1234.5));
        assert_eq!(value(Mark::Comma, "\u{2212}1.234,5"), Some(-1234.5));
        assert_eq!(value(Mark::Comma, "1,5E-2"), Some(0.015));
        for cell in ["1,5", "0,123", "1234,567", "1,234,56", "1.5,3", "--1", "", "1,2e3"] {
            assert_eq!(value(Mark::Point, cell), None, "{cell}");
        }
    }
}
