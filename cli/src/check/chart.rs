//! The arena over time, as an SVG: a column for each step, and addresses going up.

use std::ops::Range;

use super::Report;
use super::timeline::{Role, Step};
use crate::text;

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 640.0;
const PLOT_X: Range<f64> = 80.0..930.0;
const PLOT_Y: Range<f64> = 90.0..450.0;
/// The least room between the names of two steps.
const NAME_PITCH: f64 = 13.0;

/// A name for the legend, and a colour.
type Paint = (&'static str, &'static str);

const PLAN: Paint = ("plan", "#9aa0a6");
const STATE: Paint = ("state", "#b279a2");
const INPUT: Paint = ("input", "#54a24b");
const OUTPUT: Paint = ("output", "#e45756");
const TENSOR: Paint = ("between layers", "#4c78a8");
const WORKING: Paint = ("within a layer", "#f2b134");

struct Chart {
    svg: String,
    columns: usize,
    arena: usize,
}

pub fn draw(report: &Report) -> String {
    let (way, layout) = (report.shown(), report.shown().layout);
    // Signatures share the arena, so they are drawn one after another.
    let steps: Vec<&Step> = way.signatures.iter().flat_map(|s| &s.timeline.steps).collect();
    let mut chart =
        Chart { svg: String::new(), columns: steps.len().max(1), arena: layout.arena().max(1) };
    let how = if report.shows_build_time { "at build time" } else { "loaded on the device" };
    chart.text((PLOT_X.start, 26.0), r#"font-size="15" font-weight="bold""#, &report.file);
    let summary = format!("An arena of {} bytes on {}, {how}", layout.arena(), report.core);
    chart.text((PLOT_X.start, 46.0), "", &summary);
    chart.legend();
    chart.address_axis();

    let scratch = layout.plan + layout.state;
    chart.block(0..chart.columns, 0..layout.plan, PLAN, "");
    chart.block(0..chart.columns, layout.plan..scratch, STATE, "");
    let mut first = 0;
    for timeline in way.signatures.iter().map(|signature| &signature.timeline) {
        for block in &timeline.blocks {
            let writer = format!(", written by {}", timeline.steps[block.steps.start].site);
            let (paint, origin) = match block.role {
                Role::Input => (INPUT, ""),
                Role::Output => (OUTPUT, &*writer),
                Role::Tensor => (TENSOR, &*writer),
                Role::Working => (WORKING, &*writer),
            };
            let bytes = scratch + block.bytes.start as usize..scratch + block.bytes.end as usize;
            chart.block(first + block.steps.start..first + block.steps.end, bytes, paint, origin);
        }
        first += timeline.steps.len();
    }
    if layout.loading > 0 {
        chart.rule(layout.loading, r##"stroke="#222" stroke-dasharray="5 4""##);
        let note = format!("dashed: the peak while loading, {} bytes", layout.loading);
        chart.text((PLOT_X.end, 46.0), r#"text-anchor="end""#, &note);
    }
    chart.step_axis(&steps);
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
{}</svg>
"#,
        chart.svg
    )
}

impl Chart {
    fn x(&self, column: f64) -> f64 {
        PLOT_X.start + (PLOT_X.end - PLOT_X.start) * column / self.columns as f64
    }

    fn y(&self, address: usize) -> f64 {
        PLOT_Y.end - (PLOT_Y.end - PLOT_Y.start) * address as f64 / self.arena as f64
    }

    fn text(&mut self, (x, y): (f64, f64), attributes: &str, text: &str) {
        let text = html_escape::encode_text(text);
        self.svg += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {attributes}>{text}</text>\n");
    }

    fn rectangle(&mut self, x: Range<f64>, y: Range<f64>, colour: &str, tooltip: &str) {
        self.svg += &format!(
            "<rect x=\"{:.2}\" y=\"{:.2}\" width=\"{:.2}\" height=\"{:.2}\" fill=\"{colour}\" \
             fill-opacity=\"0.6\" stroke=\"{colour}\"><title>{}</title></rect>\n",
            x.start,
            y.start,
            x.end - x.start,
            y.end - y.start,
            html_escape::encode_text(tooltip)
        );
    }

    fn block(
        &mut self,
        steps: Range<usize>,
        bytes: Range<usize>,
        (name, colour): Paint,
        origin: &str,
    ) {
        if !bytes.is_empty() {
            let tooltip =
                format!("{name}: {} at {}{origin}", text::plural(bytes.len(), "byte"), bytes.start);
            let x = self.x(steps.start as f64)..self.x(steps.end as f64);
            self.rectangle(x, self.y(bytes.end)..self.y(bytes.start), colour, &tooltip);
        }
    }

    fn rule(&mut self, address: usize, attributes: &str) {
        let (Range { start, end }, y) = (PLOT_X, self.y(address));
        self.svg += &format!("<path d=\"M{start} {y:.1}H{end}\" {attributes}/>\n");
    }

    fn legend(&mut self) {
        let mut x = PLOT_X.start;
        for (name, colour) in [PLAN, STATE, INPUT, TENSOR, WORKING, OUTPUT] {
            self.rectangle(x..x + 12.0, 60.0..72.0, colour, name);
            self.text((x + 17.0, 70.0), "", name);
            x += 40.0 + 6.5 * name.len() as f64;
        }
    }

    fn address_axis(&mut self) {
        for address in (0..=self.arena).step_by(self.arena.div_ceil(8).next_power_of_two()) {
            self.rule(address, r##"stroke="#ddd""##);
            let label = match address {
                0 => "0".into(),
                _ if address.is_multiple_of(1024) => format!("{} KiB", address / 1024),
                _ => format!("{address} B"),
            };
            self.text((PLOT_X.start - 8.0, self.y(address) + 4.0), r#"text-anchor="end""#, &label);
        }
    }

    /// Names the step with the most live bytes, and as many others as fit.
    fn step_axis(&mut self, steps: &[&Step]) {
        let Some(peak) = (0..steps.len()).rev().max_by_key(|&index| steps[index].live) else {
            return;
        };
        let every = (NAME_PITCH / (self.x(1.0) - self.x(0.0))).ceil() as usize;
        for (index, step) in steps.iter().enumerate().skip(peak % every).step_by(every) {
            let (x, y) = (self.x(index as f64 + 0.5) + 3.0, PLOT_Y.end + 10.0);
            let (weight, mark) = if index == peak { ("bold", "peak: ") } else { ("normal", "") };
            let attributes = format!(
                r#"font-size="10" font-weight="{weight}" text-anchor="end" transform="rotate(-70 {x:.1} {y:.1})""#
            );
            self.text((x, y), &attributes, &format!("{mark}{} {}", step.site.index(), step.kernel));
        }
    }
}
