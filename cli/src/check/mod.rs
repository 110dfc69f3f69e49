//! `goldcrest check`.

mod budget;
mod chart;
mod fit;
mod graph;
mod layers;
mod macs;
mod page;
mod print;
mod timeline;
mod units;
mod window;

use std::io::Write;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use goldcrest::ops;
use goldcrest_compiler::emit::{self, KernelIds};
use goldcrest_compiler::passes::Trace;
use goldcrest_compiler::program::{Program, SlidingWindow};
use goldcrest_compiler::{Isa, Optimize, compile_traced, cost};
use goldcrest_host::c::target;
use goldcrest_plan::operator::Row;
use goldcrest_plan::prepare::{Layout, Settings, Taps};

use crate::model::{self, Model};
use crate::{Out, files, json};
use budget::Budgets;
use fit::Fit;
use layers::Signature;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: model::Args,
    #[command(flatten)]
    options: Options,
    /// Draw the arena over time
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// As --build-time, and write a page with the graph, the time of each layer and the memory map
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Instead of the report, print what each of the compiler's passes does, and the program
    #[arg(long, conflicts_with_all = ["json", "svg", "html", "mhz", "ram", "flash"])]
    dump: bool,
    #[command(flatten)]
    budgets: Budgets,
}

#[derive(Clone, Default, clap::Args)]
pub struct Options {
    /// The core to plan for: cortex-m0 (also the M0+ and M23), cortex-m3 (also an M33 without DSP),
    /// cortex-m4 (also the M7), cortex-m33, cortex-m55 (also the M85), rv32, rv32v, a board's name,
    /// or portable for any other, such as a PC
    #[arg(long, value_name = "NAME", default_value = "cortex-m4", value_parser = Core::named)]
    pub core: Core,
    /// Show the layers of the plan that #[goldcrest::model] makes [default: of the one made on the
    /// device]
    #[arg(long)]
    pub build_time: bool,
    /// As --build-time, favouring: balanced, speed, ram or size [default: balanced]
    #[arg(long, value_name = "GOAL")]
    pub optimize: Option<Optimize>,
    /// As --build-time, with the attribute's `row_by_row`
    #[arg(long)]
    pub row_by_row: bool,
    /// As --build-time, with `row_by_row = false`
    #[arg(long, conflicts_with = "row_by_row")]
    pub no_row_by_row: bool,
    /// As --build-time, splitting layers so that a step takes about this many cycles at most
    #[arg(long, value_name = "N")]
    pub max_step_cycles: Option<NonZeroU64>,
    /// As --build-time, with each run taking this many new frames of a sliding window
    #[arg(long, value_name = "FRAMES")]
    pub hop: Option<NonZeroU32>,
    /// Plan so that a run leaves its inputs intact
    #[arg(long)]
    pub keep_inputs: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Core {
    CortexM0,
    CortexM3,
    #[default]
    CortexM4,
    CortexM33,
    CortexM55,
    #[value(aliases = ["rv32imc", "rv32imac"])]
    Rv32,
    #[value(alias = "rv32imac-zve32x")]
    Rv32v,
    #[value(alias = "host")]
    Portable,
}

impl Core {
    /// Takes every name that `export --core` does, too.
    fn named(name: &str) -> Result<Self, String> {
        let own = |name| clap::ValueEnum::from_str(name, true);
        own(name).or_else(|_| own(target::Core::named(name)?.name))
    }

    fn isa(self) -> Isa {
        match self {
            Self::CortexM0 => Isa::Armv6m,
            Self::CortexM3 => Isa::Armv7m,
            Self::CortexM4 | Self::CortexM33 => Isa::Dsp,
            Self::CortexM55 => Isa::Helium,
            Self::Rv32 => Isa::Rv32,
            Self::Rv32v => Isa::Rvv,
            Self::Portable => Isa::Portable,
        }
    }

    fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }
}

/// The report on a model that runs. It serialises to what `--json` prints.
pub struct Report {
    file: String,
    core: String,
    on_device: Deployment,
    at_build_time: Deployment,
    shows_build_time: bool,
    optimize: Optimize,
    /// `None` for a core that has no estimates.
    fit: Option<Fit>,
    /// The constants of `goldcrest::ops` to link.
    operators: Vec<&'static str>,
    /// With `--hop`.
    window: Option<SlidingWindow>,
}

/// The model as it is loaded on the device, or as it is compiled at build time.
struct Deployment {
    /// The parts of the arena. At build time, the plan and loading take none of it.
    layout: Layout,
    /// The file, or the plan and the weights.
    flash: usize,
    signatures: Vec<Signature>,
}

impl Report {
    fn shown(&self) -> &Deployment {
        if self.shows_build_time { &self.at_build_time } else { &self.on_device }
    }
}

impl Deployment {
    /// The first layer during which the most scratch is live.
    fn peak(&self) -> Option<&layers::Layer> {
        let layers = self.signatures.iter().flat_map(|signature| &signature.layers);
        layers.rev().filter(|layer| layer.live.is_some()).max_by_key(|layer| layer.live)
    }
}

impl Options {
    fn forced_row_by_row(&self) -> Option<bool> {
        (self.row_by_row || self.no_row_by_row).then_some(self.row_by_row)
    }

    fn settings<'a>(&self, model: &'a Model, shapes: &'a [&'a [u32]]) -> Settings<'a> {
        Settings { isa: self.core.isa(), keep_inputs: self.keep_inputs, ..model.settings(shapes) }
    }

    /// Compiles the model as `#[goldcrest::model]` would.
    fn compile(&self, model: &Model, trace: Trace) -> Result<Program> {
        let shapes = model.input_shapes();
        let options = goldcrest_compiler::Options {
            settings: self.settings(model, &shapes),
            operators: ops::ALL,
            optimize: self.optimize.unwrap_or_default(),
            row_by_row: self.forced_row_by_row(),
            max_step_cycles: self.max_step_cycles.map(NonZeroU64::get),
            hop: self.hop,
        };
        compile_traced(&model.bytes, &options, trace).map_err(|problems| model.refusal(&problems))
    }

    /// The other choices of `optimize` under which the model meets every budget.
    fn others_within(&self, model: &Model, budgets: Budgets) -> Vec<Optimize> {
        let others = Optimize::ALL.into_iter().filter(|&o| o != self.optimize.unwrap_or_default());
        let fits = |&optimize: &Optimize| {
            let program =
                Self { optimize: Some(optimize), ..self.clone() }.compile(model, &mut |_, _| {});
            let estimate = program.ok().as_ref().and_then(cost::estimate);
            estimate.is_some_and(|estimate| budgets.judge(&estimate, &[]).iter().all(|v| v.fits))
        };
        others.filter(fits).collect()
    }
}

/// Plans the model both ways, or fails with every problem that it has.
pub fn report(model: &Model, options: &Options) -> Result<Report> {
    report_within(model, options, Budgets::default())
}

fn report_within(model: &Model, options: &Options, budgets: Budgets) -> Result<Report> {
    let shapes = model.input_shapes();
    let settings = options.settings(model, &shapes);
    let loaded = model.load(settings)?;
    let compiled = options.compile(model, &mut |_, _| {})?;
    let unfused = model.load(Settings { layer_by_layer: Taps::new(true), ..settings })?.program;
    let (state, scratch) = (compiled.state_bytes as usize, compiled.scratch_bytes() as usize);
    let estimate = cost::estimate(&compiled);
    let runs = estimate.as_ref().map_or(&[][..], |estimate| &estimate.runs);
    let signatures = layers::describe(model, &compiled, &unfused, runs)?;
    let loaded_signatures = layers::describe(model, &loaded.program, &unfused, runs)?;
    let fit = estimate.map(|estimate| {
        let layers: Vec<_> = signatures.iter().flat_map(|signature| &signature.layers).collect();
        let verdicts = budgets.judge(&estimate, &layers);
        let fits = verdicts.iter().all(|verdict| verdict.fits);
        let would_fit = if fits { Vec::new() } else { options.others_within(model, budgets) };
        let long_steps = options.max_step_cycles.map(|max| cost::long_steps(&compiled, max.get()));
        Fit { estimate, long_steps: long_steps.unwrap_or_default(), budgets, verdicts, would_fit }
    });
    Ok(Report {
        optimize: options.optimize.unwrap_or_default(),
        fit,
        file: model.name.clone(),
        core: options.core.name(),
        on_device: Deployment {
            layout: loaded.layout,
            flash: model.bytes.len(),
            signatures: loaded_signatures,
        },
        at_build_time: Deployment {
            layout: Layout { plan: 0, loading: 0, state, scratch },
            flash: emit::image(&compiled, KernelIds::Listed).bytes.len(),
            signatures,
        },
        shows_build_time: options.build_time
            || options.optimize.is_some()
            || options.max_step_cycles.is_some()
            || options.hop.is_some()
            || options.forced_row_by_row().is_some(),
        operators: loaded.rows.iter().map(|&row| Row::from(&ops::ALL[row]).constant).collect(),
        window: compiled.window,
    })
}

fn dump(model: &Model, options: &Options, out: &mut Out) -> Result<()> {
    let mut passes = String::new();
    let program = options
        .compile(model, &mut |pass, after| passes += &format!("after {pass}:\n{after}\n"))?;
    write!(out, "{passes}program:\n{program}")?;
    let code = emit::image(&program, KernelIds::Listed).code;
    Ok(code.map_or(Ok(()), |code| write!(out, "\ngenerated code:\n{code}"))?)
}

pub(crate) fn command(args: &Args, out: &mut Out) -> Result<()> {
    if args.dump {
        return dump(&args.model.read()?, &args.options, out);
    }
    let needs_estimates = args.budgets.is_given() || args.html.is_some();
    ensure!(
        !needs_estimates || cost::has_estimates(args.options.core.isa()),
        "there are no estimates for --core {}",
        args.options.core.name()
    );
    let build_time = args.options.build_time || needs_estimates;
    let options = Options { build_time, ..args.options.clone() };
    let report = report_within(&args.model.read()?, &options, args.budgets)?;
    if let Some(path) = &args.svg {
        files::write_text(path, &chart::draw(&report))?;
    }
    if let (Some(path), Some(fit)) = (&args.html, &report.fit) {
        files::write_text(path, &page::write(&report, fit))?;
    }
    if args.json { json::write_line(out, &report) } else { print::text(out, &report) }?;
    let complaints = report.fit.as_ref().map(Fit::complaints).unwrap_or_default();
    ensure!(complaints.is_empty(), "{} does not fit\n- {}", report.file, complaints.join("\n- "));
    Ok(())
}
