//! `cargo xtask test`: everything that CI runs.

use std::num::NonZero;
use std::time::Instant;

use anyhow::Result;
use goldcrest_compiler::{Isa, Optimize};

use crate::bench::counts;
use crate::boards::{BOARDS, Board};
use crate::compiler_args::CompilerArgs;
use crate::conform::case::Case;
use crate::flash::check;
use crate::process::{CommandExt, cargo};
use crate::robustness::{mutate, networks, scaling};
use crate::{
    conform, demo, differential, guards, lint, minimax, no_panic, parallel, paths, setup, speech,
};

/// Without `--full`, the boards besides the main one compile one case, and check one benchmark
/// figure, in so many.
const SPREAD: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Run the slow checks too, and more seeds
    #[arg(long)]
    full: bool,
    /// Leave out the steps whose name holds this text
    #[arg(long, value_name = "TEXT")]
    skip: Option<String>,
    /// Only the steps whose name holds this text
    filter: Option<String>,
}

struct Step<'a> {
    name: String,
    run: Box<dyn Fn() -> Result<()> + Sync + 'a>,
}

fn step<'a>(name: impl Into<String>, run: impl Fn() -> Result<()> + Sync + 'a) -> Step<'a> {
    Step { name: name.into(), run: Box::new(run) }
}

/// The boards that can run the test programs.
fn testbeds() -> impl Iterator<Item = &'static Board> {
    BOARDS.iter().filter(|board| board.folder == "boards/qemu")
}

pub fn run(args: &Args) -> Result<()> {
    for board in testbeds() {
        setup::sysroot(board.target)?;
        board.qemu.as_ref().map(|qemu| setup::qemu(qemu.system)).transpose()?;
    }
    let mut dirs = ["conformance", "models"].map(|folder| paths::root().join(folder)).to_vec();
    dirs.extend(paths::public_models());
    let cases = conform::load(&dirs, &[])?;

    // Linking a benchmark uses one core, so those go in a lane beside all the rest.
    let mut lanes = [checks(&cases, args.full), benchmarks(args.full)];
    lanes[1].extend(adoption(args.full));
    lanes[1].extend(no_panic_links(args.full));
    // This lane is the shorter one.
    lanes[1].extend([
        step("lint: format", lint::format),
        step("lint: Python", lint::python),
        step("lint: fuzzer", lint::fuzzer),
    ]);
    let filter = args.filter.as_deref().unwrap_or_default();
    let is_skipped = |step: &Step| args.skip.as_ref().is_some_and(|text| step.name.contains(text));
    for lane in &mut lanes {
        lane.retain(|step| step.name.contains(filter) && !is_skipped(step));
    }
    anyhow::ensure!(lanes.iter().any(|lane| !lane.is_empty()), "no step matches {filter:?}");
    let verdicts = parallel::map(&lanes, |lane| Ok(lane.iter().map(attempt).collect::<Vec<_>>()))?;

    println!();
    let verdicts = verdicts.concat();
    verdicts.iter().for_each(|(_, line)| println!("{line}"));
    if paths::public_models().is_none() {
        println!(
            "Not run, because ../shared/corpus/models is absent: the cases of the public models, \
             the speech recordings, kws on the micro:bit, and the benchmarks of {}",
            crate::bench::peer::model_names()?.join(", ")
        );
    }
    crate::tally(verdicts.iter().map(|&(passed, _)| passed))
}

/// Whether the step passed, and a line for the summary.
fn attempt(step: &Step) -> (bool, String) {
    println!("== {}", step.name);
    let started = Instant::now();
    let outcome = (step.run)();
    let line = format!("{} ({} s)", step.name, started.elapsed().as_secs());
    match outcome {
        Ok(()) => (true, format!("ok   {line}")),
        Err(error) => (false, format!("FAIL {line}: {error:#}")),
    }
}

fn checks(cases: &[Case], full: bool) -> Vec<Step<'_>> {
    let effort: u32 = if full { 5 } else { 1 };
    let mut steps = vec![
        step("user assembly under LTO", differential::link_user_assembly),
        // These include the checks that generated files are current.
        step("host tests and lint", || {
            let mut test = cargo();
            lint::while_building(&mut test);
            test.args(["test", "--quiet", "--workspace", "--no-fail-fast"]).run()
        }),
    ];
    for board in [None].into_iter().chain(testbeds().map(Some)) {
        let place = board.map_or("the host", |board| board.name);
        let count = differential::COUNT * effort;
        let kernels = board.map(|board| {
            let args = differential::Args { board, seed: 0, count, filter: None };
            step(format!("differential on {place}"), move || differential::run(&args))
        });
        // These have the back end of the Cortex-M4.
        if matches!(place, "qemu-m7" | "qemu-m33") && !full {
            continue;
        }
        // The Cortex-M3 differs from the M0 only in three inner loops.
        if place == "qemu-m3" && !full {
            steps.extend(kernels);
            continue;
        }
        // Here, because boards that share a target replace each other's builds.
        steps.extend(board.map(|board| step(format!("lint: {place}"), || lint::firmware(board))));
        let is_thorough = full || board.is_none_or(|board| board.name == counts::MAIN_BOARD);
        for (name, compiler) in [
            ("conform", CompilerArgs::default()),
            ("conform --build-time", CompilerArgs::optimizing(Optimize::Balanced)),
            ("conform --optimize ram", CompilerArgs::optimizing(Optimize::Ram)),
        ] {
            if compiler.optimize == Some(Optimize::Ram) && !is_thorough {
                continue;
            }
            let every = if compiler.is_compiled() && !is_thorough { SPREAD } else { 1 };
            let share = if every > 1 { format!(", one case in {every}") } else { String::new() };
            let args = conform::Args { board, compiler, ..Default::default() };
            steps.push(step(format!("{name} on {place}{share}"), move || {
                conform::check(&cases.iter().step_by(every).collect::<Vec<_>>(), &args)
            }));
        }
        let count = mutate::COUNT * u64::from(effort) / if board.is_some() { 10 } else { 1 };
        let mutants = mutate::Args { board, first: 0, count };
        steps.push(step(format!("mutants on {place}"), move || mutate::run(&mutants)));
        let Some(board) = board else { continue };
        steps.extend(kernels);
        for name in ["networks", "layers", "cells", "windows"] {
            let (layers, cells, windows) = (name == "layers", name == "cells", name == "windows");
            let is_sampled = cells || windows || !(layers || is_thorough);
            let count = networks::COUNT * u64::from(effort) / if is_sampled { 4 } else { 1 };
            let args = networks::Args {
                lstms: false,
                windows,
                max_step_cycles: None,
                board: Some(board),
                layers,
                cells,
                keep_firmware: false,
                first: 0,
                count,
                optimize: None,
            };
            steps.push(step(format!("random {name} on {place}"), move || networks::run(&args)));
        }
        steps
            .push(step(format!("guards on {place}"), move || guards::run(&guards::Args { board })));
        if board.name == counts::MAIN_BOARD && paths::public_models().is_some() {
            steps.push(step("speech", move || speech::check(board, Default::default())));
        }
    }
    if full {
        steps.push(step("lint: rustdoc", lint::documentation));
        steps.push(step("lint: the wheel's module", lint::python_module));
        steps.push(step("Python wheel", || crate::python::run(&Default::default())));
        steps.push(step("oracle", crate::oracle::self_test));
        steps.push(step("audio oracles", speech::compare_with_oracles));
        if let Some(corpus) = paths::public_models().map(|path| path.with_file_name("quantize")) {
            steps.push(step("quantize", move || crate::oracle::quantized_accuracy(&corpus)));
        }
    }
    steps
}

/// Each link takes over a minute, so without `full` there is only one.
fn no_panic_links(full: bool) -> Vec<Step<'static>> {
    // The Cortex-M7 has the build of the M4.
    let cores = testbeds().filter(|board| board.name != "qemu-m7");
    let mut steps = Vec::new();
    for board in [None].into_iter().chain(cores.map(Some)) {
        let place = board.map_or("the host", |board| board.name);
        for level in no_panic::OPT_LEVELS {
            if full || (place, level) == (counts::MAIN_BOARD, "s") {
                let args = no_panic::Args { board, opt_level: Some(level.into()) };
                steps.push(step(format!("no panic on {place}, opt-level {level}"), move || {
                    no_panic::run(&args)
                }));
            }
        }
    }
    steps
}

/// The real boards, the examples and the published crates.
fn adoption(full: bool) -> Vec<Step<'static>> {
    let mut steps = Vec::new();
    for board in BOARDS.iter().filter(|board| board.hardware.is_some()) {
        steps.push(step(format!("board {}", board.name), move || check::board(board)));
        if let Some(public) = paths::public_models().filter(|_| board.name == "microbit") {
            let kws = public.join("kws");
            steps.push(step("board microbit: kws", move || check::model(board, &kws)));
        }
        if full && board.renode().is_some() {
            steps.push(step(format!("Renode: {}", board.name), move || check::digits(board)));
        }
    }
    for name in crate::examples::NAMES {
        steps.push(step(format!("example {name}"), move || crate::examples::emulate(name, true)));
    }
    if full {
        for &(board, abis) in crate::c::check::MATRIX {
            steps.extend(abis.iter().map(|&abi| {
                step(format!("C library ({board}, {abi})"), move || {
                    crate::c::check::board(board, abi)
                })
            }));
        }
        for (name, check) in crate::c::check::apis::steps() {
            steps.push(step(name, check));
        }
        steps.push(step("C library (every operator)", crate::c::check::every_operator));
        steps.push(step("C library (dynamic axis)", crate::c::check::dynamic_axis));
        steps.push(step("semver", crate::compatibility::semver::run));
        steps.push(step("getting started: packages", crate::packaging::from_packages));
        steps.push(step("getting started: git", crate::packaging::from_git));
    }
    steps
}

fn benchmarks(full: bool) -> Vec<Step<'static>> {
    // No real board shares the release builds of the vector cores, so they cost CI the most.
    let is_gated = |board: &&Board| full || !matches!(board.isa, Isa::Helium | Isa::Rvv);
    let gates = testbeds().filter(|board| board.meter.is_some()).filter(is_gated).map(|board| {
        let sample = NonZero::new(SPREAD).filter(|_| !full && board.name != counts::MAIN_BOARD);
        let share = sample.map(|every| format!(", one figure in {every}")).unwrap_or_default();
        let args = counts::Args { board: vec![board], sample, ..Default::default() };
        step(format!("counts on {}{share}", board.name), move || counts::run(&args))
    });
    let main = testbeds().filter(|board| board.name == counts::MAIN_BOARD);
    let on_main = main.flat_map(|board| {
        [
            step("minimax speed", move || minimax::speed::measure(board)),
            step("scaling", move || scaling::run(&scaling::Args { board })),
        ]
    });
    [step("demo", demo::run), step("C firmware", crate::c::check::default_board)]
        .into_iter()
        .chain(on_main)
        .chain(gates)
        .collect()
}
