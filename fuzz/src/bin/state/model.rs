//! The models that have state, each loaded and compiled once.

use std::num::NonZeroU32;
use std::{env, fs};

use goldcrest::Interpreter;
use goldcrest_compiler::emit::{self, KernelIds};
use goldcrest_compiler::{Optimize, Options, compile_without_generators};
use goldcrest_jobs::{AnyModel, OPERATORS};
use goldcrest_robustness::compare::{Outcome, outcome, step_through, with_loaded};

/// A model with a larger saved state would make each input slow.
const LARGEST_STATE: usize = 600;
/// The length of a saved state that has no pieces.
const EMPTY_STATE: usize = 28;
/// A run is given up after this many steps, since a state may make a loop endless.
pub const STEP_BUDGET: usize = 200;

pub struct Model {
    /// Loaded, unless it has a hop, and compiled.
    pub instances: Vec<Interpreter<'static>>,
    pub image: &'static [u8],
    pub state_bytes: usize,
    pub scratch_bytes: usize,
    /// The compiled model's saved state after one run, and the outcome of the next.
    pub saved: Vec<u8>,
    pub next_outcome: Outcome,
}

impl Model {
    /// Those in the folder that `cargo xtask fuzz` names. Each is also tried with a hop, which gives
    /// state to a model that has none.
    pub fn all() -> Vec<Self> {
        let folder = env::var_os("GOLDCREST_FUZZ_MODELS").expect("cargo xtask fuzz sets it");
        let entries = fs::read_dir(folder).expect("the folder can be read").flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        let mut models = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            let file: &[u8] = Box::leak(fs::read(path).expect("it can be read").into());
            let options = Options {
                optimize: Optimize::ALL[index % Optimize::ALL.len()],
                max_step_cycles: (index % 3 == 0).then_some(500),
                ..Options::default()
            };
            models.extend(Self::new(file, &options));
            models.extend(Self::new(file, &Options { hop: NonZeroU32::new(2), ..options }));
        }
        eprintln!("{} models have state", models.len());
        models
    }

    fn new(file: &'static [u8], options: &Options) -> Option<Self> {
        let sizes = |net: &mut Interpreter| (net.arena_used(), net.saved_state_len());
        let (needed, saved_len) = with_loaded(file, goldcrest::Options::new(), sizes).ok()?;
        (saved_len > EMPTY_STATE || options.hop.is_some()).then_some(())?;
        let program = compile_without_generators(file, options, &mut |_, _| {}).ok()?;
        program.window.as_ref().is_none_or(|window| window.saves_work).then_some(())?;

        let image: &[u8] = Box::leak(emit::image(&program, KernelIds::ByRow).bytes[..].into());
        let [state_bytes, scratch_bytes] =
            [program.state_bytes, program.scratch_bytes()].map(|len| len as usize);
        let [state, scratch] = [state_bytes, scratch_bytes].map(|len| vec![0; len].leak());
        // SAFETY: the image is for this back end, has no generated code, and names its kernels by row.
        let mut compiled = unsafe { AnyModel::interpreter(image, state, scratch) }?;
        (compiled.saved_state_len() <= LARGEST_STATE).then_some(())?;
        run(&mut compiled)?.ok()?;
        let (saved, next_outcome) = (save(&mut compiled), run(&mut compiled)?);

        let mut instances = vec![compiled];
        if options.hop.is_none() {
            instances.push(Interpreter::new(file, vec![0; needed].leak(), OPERATORS).ok()?);
        }
        Some(Self { instances, image, state_bytes, scratch_bytes, saved, next_outcome })
    }
}

pub fn save(net: &mut Interpreter) -> Vec<u8> {
    let mut buffer = vec![0; net.saved_state_len()];
    net.save_state(&mut buffer).expect("no run is under way");
    buffer
}

/// The same input for every run: small as a float, and not constant.
pub fn fill(input: &mut [u8]) {
    input
        .iter_mut()
        .zip([1, 0, 0, 0, 90, 200, 128, 63].into_iter().cycle())
        .for_each(|(to, byte)| *to = byte);
}

/// `None` if the run does not end.
pub fn run(net: &mut Interpreter) -> Option<Outcome> {
    for index in 0..net.input_count() {
        fill(net.input(index).expect("no run is under way").bytes_mut());
    }
    step_through(net, STEP_BUDGET).map(|ending| outcome(net, ending))
}
