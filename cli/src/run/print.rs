//! Prints the results of a run.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use goldcrest::Tensor;
use serde_json::{Value, json};

use super::labels::classes;
use crate::array::{Number, is_complex, numbers};
use crate::input::Feed;
use crate::text;

const DEFAULT_TOP: usize = 3;

pub struct Printer {
    pub labels: Option<Vec<String>>,
    pub top: Option<NonZeroUsize>,
    pub json: bool,
    pub has_many_runs: bool,
}

struct Ranked<'a> {
    class: usize,
    label: Option<&'a str>,
    score: Number,
}

impl Printer {
    pub fn print(
        &self,
        out: &mut impl Write,
        run: usize,
        feed: &Feed,
        outputs: &[Tensor],
    ) -> io::Result<()> {
        let files = feed.sources.iter().map(|source| &source.file);
        if self.json {
            let files: Vec<_> = files.map(|file| file.to_string_lossy()).collect();
            let outputs: Vec<_> = outputs.iter().map(|output| self.to_json(output)).collect();
            return writeln!(out, "{}", json!({ "run": run, "inputs": files, "outputs": outputs }));
        }
        if self.has_many_runs {
            let line = format!("run {run}: {}", text::list(files.map(|file| text::path(file))));
            writeln!(out, "{}", line.trim_end_matches([':', ' ']))?;
        }
        for (index, output) in outputs.iter().enumerate() {
            writeln!(out, "{}", text::port("output", index, output))?;
            let reals = reals(output);
            if let Some(rankings) = self.rankings(output, &reals) {
                for ranking in rankings {
                    let entries = ranking.iter().map(|Ranked { class, label, score }| {
                        format!(
                            "{}: {score}",
                            label.map_or(format!("class {class}"), text::printable)
                        )
                    });
                    writeln!(out, "  {}", text::list(entries))?;
                }
            } else {
                let parts = if is_complex(output.dtype()) { 2 } else { 1 };
                for row in reals.chunks((parts * classes(output)).max(1)) {
                    writeln!(out, "  {}", text::list(row))?;
                }
            }
        }
        Ok(())
    }

    fn to_json(&self, output: &Tensor) -> Value {
        let reals = reals(output);
        let mut object = json!({
            "name": output.name(),
            "dtype": output.dtype().name(),
            "shape": output.shape(),
            "values": Value::from_iter(reals.iter().map(|real| real.to_json())),
        });
        if output.quantization().is_some() {
            object["stored"] =
                numbers(output.dtype(), output.bytes()).map(Number::to_json).collect();
        }
        if let Some(rankings) = self.rankings(output, &reals) {
            let entries = rankings.iter().enumerate().flat_map(|(row, ranking)| {
                ranking.iter().map(move |Ranked { class, label, score }| {
                    json!({ "row": row, "class": class, "label": label, "score": score.to_json() })
                })
            });
            object["top"] = entries.collect();
        }
        object
    }

    /// The best classes of each row of scores, if they were asked for. Of equals the first wins.
    fn rankings(&self, output: &Tensor, reals: &[Number]) -> Option<Vec<Vec<Ranked<'_>>>> {
        let labels = self.labels.as_ref().filter(|labels| labels.len() == classes(output));
        let top = self.top.map(NonZeroUsize::get).or(labels.and(Some(DEFAULT_TOP)))?;
        let rank = |row: &[Number]| {
            // `max` puts NaN last, and the sum makes the two zeros equal.
            let key = |class: usize| row[class].to_f64().max(f64::NEG_INFINITY) + 0.0;
            let mut order: Vec<_> = (0..row.len()).collect();
            order.sort_by(|&a, &b| key(b).total_cmp(&key(a)));
            let ranked = |class: usize| Ranked {
                class,
                label: labels.map(|l| l[class].as_str()),
                score: row[class],
            };
            order.into_iter().take(top).map(ranked).collect()
        };
        (!is_complex(output.dtype()))
            .then(|| reals.chunks(classes(output).max(1)).map(rank).collect())
    }
}

fn reals(output: &Tensor) -> Vec<Number> {
    numbers(output.dtype(), output.bytes())
        .map(|stored| stored.dequantize(output.quantization()))
        .collect()
}
