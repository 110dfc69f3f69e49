//! The error plot of `docs/math.md`.

use anyhow::Result;
use goldcrest_accuracy::Worst;
use plotters::prelude::*;

/// The octaves shown. Outside them each function is its leading term, a constant or a logarithm.
const OCTAVES: std::ops::Range<f64> = -14.0..8.0;

/// An SVG with one panel for each function: its name, and the worst error in each band of inputs.
pub fn draw(surveys: &[(&str, Vec<Worst>)]) -> Result<String> {
    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (880, 720)).into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, (name, bands)) in
        page.split_evenly((surveys.len().div_ceil(2), 2)).iter().zip(surveys)
    {
        let mut chart = ChartBuilder::on(panel)
            .caption(name, ("sans-serif", 16))
            .margin(8)
            .x_label_area_size(32)
            .y_label_area_size(44)
            .build_cartesian_2d(OCTAVES, 0.0..2.5)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .x_desc("log2 |x|")
            .x_label_formatter(&|octave| format!("{octave:.0}"))
            .y_desc("worst error, ULP")
            .y_labels(6)
            .draw()?;
        let points = bands.iter().map(|worst| (f64::from(worst.at.abs()).log2(), worst.ulp));
        let shown = points.filter(|(octave, _)| OCTAVES.contains(octave));
        chart.draw_series(LineSeries::new(shown, RGBColor(176, 112, 0).stroke_width(2)))?;
    }
    page.present()?;
    drop(page);
    Ok(svg)
}
