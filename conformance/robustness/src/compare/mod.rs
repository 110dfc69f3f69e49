//! Holds a model's loaded and compiled results to those of the reference kernels. A panic in here is
//! a bug.
//!
//! Each model runs in memory of exactly its sizes, so that AddressSanitizer sees an overrun.

mod reference;

use std::cell::RefCell;

use goldcrest::{DType, Fault, Interpreter, LoadError, Problem, RunError, Site};
use goldcrest_compiler::emit::{self, KernelIds};
use goldcrest_compiler::graph::{Graph, Opcode};
use goldcrest_compiler::passes::GRAPH_PASSES;
use goldcrest_compiler::program::Program;
use goldcrest_compiler::{AlignedBytes, Options, compile_traced, compile_without_generators};
use goldcrest_jobs::trial::check_load_error;
use goldcrest_jobs::{AnyModel, OPERATORS};

use crate::variant::Variant;
pub use reference::{Outcome, Output, Reference, Run, outcome, step_through};

/// A model that needs a larger arena is left out.
pub const ARENA_BYTES: usize = 128 << 10;
/// How far a float may be from the reference, as a share of one plus its tensor's largest magnitude.
const FLOAT_TOLERANCE: f32 = 1e-3;

/// A model to compare.
pub struct Subject {
    /// Its file, whose last bytes are a [`Variant`].
    pub file: Vec<u8>,
    /// Another file that must give the same results. It then runs on the reference kernels.
    pub twin: Option<Vec<u8>>,
    /// Whether it may have any constants. Its float sums may then cancel or overflow, so they are
    /// compared only between kernels that add in the same order.
    pub is_damaged: bool,
}

/// How far a comparison got.
#[derive(Debug, Default)]
pub struct Compared {
    /// Whether the loaded model ran.
    pub loaded: bool,
    /// Whether the compiled model ran.
    pub compiled: bool,
    /// The passes that changed it.
    pub passes: Vec<&'static str>,
}

impl Subject {
    /// Any file.
    pub fn new(file: &[u8]) -> Self {
        Self { file: file.into(), twin: None, is_damaged: true }
    }

    /// Runs the model on the reference kernels, loaded, and compiled if its variant says so.
    ///
    /// # Panics
    /// If the results differ, or if only one way accepts the model.
    pub fn compare(&self) -> Compared {
        let (mut variant, mut compared) = (Variant::of(&self.file), Compared::default());
        if !variant.compiles {
            variant.options.hop = None;
        }
        let Some(reference) = Reference::new(self, variant) else { return compared };
        let Some((loaded, saved)) = self.run_loaded(&reference) else { return compared };
        compared.loaded = true;
        self.check(&reference.outcomes, &loaded, false)
            .unwrap_or_else(|why| panic!("loaded: {why}"));
        if !variant.compiles {
            return compared;
        }

        let trace = &mut |pass, _: &dyn std::fmt::Display| compared.passes.push(pass);
        let program = compile_without_generators(&self.file, &reference.variant.options, trace);
        let program = program.unwrap_or_else(|why| panic!("it loads, but does not compile: {why}"));
        let compiled = run_compiled(&program, &reference, &saved);
        compared.compiled = true;
        let is_rewritten = GRAPH_PASSES.iter().any(|pass| compared.passes.contains(&pass.name));
        // These passes may remove an operator that no output needs, and so its run errors too.
        let may_remove = is_rewritten || compared.passes.contains(&"slide_window");
        let may_be_removed = |error: &RunError| may_remove && is_unneeded(&self.file, error.site);
        let runs = loaded.iter().take_while(|run| !run.as_ref().is_err_and(may_be_removed)).count();
        let verdict = self.check(&loaded[..runs], &compiled[..runs], !is_rewritten);
        verdict.unwrap_or_else(|why| panic!("compiled: {why}\n{program}"));
        compared
    }

    /// Compiles the model with the generators of its variant's core, and returns the passes that
    /// changed it. Only a board can run the result.
    pub fn generate(&self) -> Vec<&'static str> {
        let (variant, mut passes) = (Variant::of(&self.file), Vec::new());
        let options: Options = variant.options_for(variant.core);
        match compile_traced(&self.file, &options, &mut |pass, _| passes.push(pass)) {
            Ok(program) => _ = emit::image(&program, KernelIds::ByRow),
            Err(problems) => problems.iter().for_each(check_load_error),
        }
        passes
    }

    /// The outcomes, and the saved state after the first run. `None` if the arena is too small, or
    /// if only the twin loads.
    fn run_loaded(&self, reference: &Reference) -> Option<(Vec<Outcome>, Vec<u8>)> {
        let (file, variant) = (exact_copy(&self.file), &reference.variant);
        let options = goldcrest::Options::new().keep_inputs(variant.options.settings.keep_inputs);
        let needed = match with_loaded(&file, options, |net| net.arena_used()) {
            Ok(needed) => needed,
            Err(LoadError { problem: Problem::ArenaTooSmall { .. }, .. }) => return None,
            // Some operators need the values of a constant, which an encoding hides.
            Err(LoadError { problem: Problem::NotConstant(_), .. }) if self.twin.is_some() => {
                return None;
            }
            Err(error) => panic!("only the reference kernels take it: {error}"),
        };
        let mut arena = vec![0x5A; needed];
        let net = Interpreter::with_options(&file, &mut arena, OPERATORS, options);
        let mut net = net.expect("it loads in the arena that it uses");
        if let Some(macs) = variant.max_step_macs {
            net.set_max_step_macs(macs);
        }
        let (mut outcomes, mut saved) = (Vec::new(), Vec::new());
        for run in &reference.runs {
            outcomes.push(run_once(&mut net, run, &run.inputs, variant.steps));
            if variant.restores && saved.is_empty() {
                saved = vec![0; net.saved_state_len()];
                net.save_state(&mut saved).expect("no run is under way");
            }
        }
        Some((outcomes, saved))
    }

    /// Says how `found` differs from `expected`, unless the order of float sums explains it.
    /// `is_same_order` rules that out.
    pub fn check(
        &self,
        expected: &[Outcome],
        found: &[Outcome],
        is_same_order: bool,
    ) -> Result<(), String> {
        let differ = |is_near: fn(&Output, &Output) -> bool| {
            let mut runs = expected.iter().zip(found).enumerate();
            runs.find_map(|(run, outcomes)| match outcomes {
                (Ok(expected), Ok(found)) if expected.len() == found.len() => {
                    let mut outputs = expected.iter().zip(found).enumerate();
                    let (index, (expected, found)) = outputs.find(|(_, (a, b))| !is_near(a, b))?;
                    Some(format!("output {index} of run {run} is\n{found:?}, not\n{expected:?}"))
                }
                // A fused kernel reports its fault at another of its operators.
                (Err(expected), Err(found)) if expected.fault == found.fault => None,
                (expected, found) => Some(format!("run {run} gives {found:?}, not {expected:?}")),
            })
        };
        let difference = match differ(|a, b| is_within(a, b, 0.0)) {
            _ if expected.len() != found.len() => Some("the number of runs differs".into()),
            Some(_) if !is_same_order && has_float_arithmetic(&self.file) => {
                differ(|a, b| is_within(a, b, FLOAT_TOLERANCE)).filter(|_| !self.is_damaged)
            }
            difference => difference,
        };
        difference.map_or(Ok(()), Err)
    }
}

/// A copy that has no spare capacity. The allocator aligns it to at least eight.
fn exact_copy(bytes: &[u8]) -> Box<[u8]> {
    bytes.into()
}

/// Calls `work` with the model loaded in an arena of [`ARENA_BYTES`].
pub fn with_loaded<T>(
    file: &[u8],
    options: goldcrest::Options,
    work: impl FnOnce(&mut Interpreter) -> T,
) -> Result<T, LoadError> {
    thread_local! {
        static ARENA: RefCell<AlignedBytes> = RefCell::new(AlignedBytes::zeroed(ARENA_BYTES));
    }
    ARENA.with_borrow_mut(|arena| {
        let net = Interpreter::with_options(file, arena, OPERATORS, options);
        net.inspect_err(check_load_error).map(|mut net| work(&mut net))
    })
}

fn run_compiled(program: &Program, reference: &Reference, saved: &[u8]) -> Vec<Outcome> {
    let image = exact_copy(&emit::image(program, KernelIds::ByRow).bytes);
    let mut state = vec![0; program.state_bytes as usize];
    let mut scratch = vec![0xA5; program.scratch_bytes() as usize];
    // SAFETY: the image is for this back end, has no generated code, and names its kernels by row.
    let net = unsafe { AnyModel::interpreter(&image, &mut state, &mut scratch) };
    let (mut net, variant) = (net.expect("the memory fits the plan"), &reference.variant);
    let outcomes = reference.runs.iter().enumerate().map(|(index, run)| {
        if variant.restores && index == 1 {
            net.restore_state(saved).expect("a compiled model takes a loaded one's state");
        }
        run_once(&mut net, run, &run.frames, variant.steps)
    });
    outcomes.collect()
}

fn run_once(net: &mut Interpreter, run: &Run, inputs: &[Vec<u8>], in_steps: bool) -> Outcome {
    run.start(net, inputs);
    let ending = match in_steps {
        true => reference::step_through(net, usize::MAX).expect("it has no limit"),
        false => net.run(),
    };
    reference::outcome(net, ending)
}

/// Whether an operator computes with floats, or may do so: a hybrid layer has a float input too.
fn has_float_arithmetic(file: &[u8]) -> bool {
    let Ok(graph) = Graph::read(file) else { return true };
    graph.subgraphs.iter().any(|subgraph| {
        let nodes = subgraph.nodes.iter().filter(|node| node.opcode != Opcode::QUANTIZE);
        let mut inputs = nodes.flat_map(|node| node.present_inputs());
        inputs.any(|id| subgraph.tensors.get(id.index()).is_some_and(|t| t.dtype == DType::F32))
    })
}

fn is_unneeded(file: &[u8], site: Site) -> bool {
    Graph::read(file).is_ok_and(|graph| {
        graph.verify().is_ok()
            && !graph.subgraphs[site.subgraph()].live_nodes(|_| false)[site.index()]
    })
}

/// Only float32 has a tolerance. Any NaN equals any other.
fn is_within(expected: &Output, found: &Output, tolerance: f32) -> bool {
    let is_alike = (expected.dtype, &expected.shape) == (found.dtype, &found.shape);
    if !is_alike || expected.bytes == found.bytes || expected.dtype != DType::F32 {
        return is_alike && expected.bytes == found.bytes;
    }
    let [expected, found] =
        [expected, found].map(|o| bytemuck::pod_collect_to_vec::<u8, f32>(&o.bytes));
    let finite = expected.iter().filter(|value| value.is_finite());
    let bound = tolerance * (1.0 + finite.fold(0f32, |most, value| most.max(value.abs())));
    expected
        .iter()
        .zip(&found)
        .all(|(a, b)| a == b || (a - b).abs() <= bound || a.is_nan() && b.is_nan())
}

/// Fails if a kernel has found that its operands are not as planned.
#[track_caller]
pub fn check_fault(error: RunError) -> RunError {
    assert!(error.fault != Fault::BrokenPlan, "{error}");
    error
}
