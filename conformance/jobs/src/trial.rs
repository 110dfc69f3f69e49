//! Loads and runs one file for the mutation test and the fuzzer. A panic or a hang in here is a
//! bug.

use core::fmt::{self, Display, Write};

use fastrand::Rng;
use goldcrest::{DType, Fault, Interpreter, LoadError, Observer, Options, Problem, RunError};
use goldcrest_plan::plan::ALIGN;

use crate::{FILL, MARGIN, OPERATORS, is_filled};

/// The arena that a trial needs.
pub const ARENA_BYTES: usize = 256 << 10;
/// A run is abandoned after this many steps, since a WHILE need never end.
const STEP_BUDGET: usize = 400;

/// Loads `file` and, if it is a model, runs each of its first signatures three times.
///
/// The file's last four bytes choose the options and the data, so the file alone is enough to
/// repeat a trial. The arena that the runs use is no larger than they need, and ends with `arena`.
pub fn trial(file: &[u8], arena: &mut [u8]) -> Result<(), LoadError> {
    let mut random =
        Rng::with_seed(file.last_chunk().map_or(0, |&last| u32::from_le_bytes(last)).into());
    let options = Options::new()
        .keep_inputs(random.u32(..8) == 0)
        .layer_by_layer(random.u32(..8) == 0)
        .plain_kernels(random.u32(..8) == 0)
        .frames(if random.u32(..16) == 0 { random.u32(..4) } else { 0 });

    let needed = load(file, arena, options)?.arena_used();
    if random.u32(..4) == 0 {
        let short = load(file, &mut arena[..random.u32(..needed as u32) as usize], options);
        assert!(short.is_err(), "it loads in less than the arena that it uses");
    }
    let start = (arena.len() - needed) / ALIGN * ALIGN;
    let guarded = &mut arena[start.saturating_sub(MARGIN)..];
    guarded.fill(FILL);
    let (below, rest) = guarded.split_at_mut(start.min(MARGIN));
    let (arena, above) = rest.split_at_mut(needed);
    let mut net = load(file, arena, options).expect("it loads in the arena that it uses");
    exercise(&mut net, &mut random);
    for key in net.signatures().skip(1).take(3) {
        net.select_signature(key).expect("its own signatures can be selected");
        exercise(&mut net, &mut random);
    }
    assert!(is_filled(below) && is_filled(above), "something wrote outside the arena");
    Ok(())
}

fn load<'a>(
    file: &'a [u8],
    arena: &'a mut [u8],
    options: Options,
) -> Result<Interpreter<'a>, LoadError> {
    Interpreter::with_options(file, arena, OPERATORS, options).inspect_err(|error| {
        check_load_error(error);
        format_error(error);
    })
}

/// Fails if the error is the loader's own fault, and not the model's.
pub fn check_load_error(error: &LoadError) {
    let broken = [Problem::BrokenPlan, Problem::Constant(Fault::BrokenPlan)];
    assert!(!broken.contains(&error.problem), "{error}");
}

/// Runs twice, a step at a time. If the first run ended, repeats it in one call and compares.
fn exercise(net: &mut Interpreter, random: &mut Rng) {
    struct NoObserver;
    impl Observer for NoObserver {}

    let mut same_random = random.clone();
    net.reset();
    let first = run_in_steps(net, random).map(|ending| outcome(net, ending));
    _ = run_in_steps(net, random).map(|ending| outcome(net, ending));
    if let Some(first) = first {
        net.reset();
        fill_inputs(net, &mut same_random);
        let ending = net.run_observed(&mut NoObserver);
        assert_eq!(outcome(net, ending), first, "the same run gives another result");
    }
}

/// `None` if the budget ran out.
fn run_in_steps(net: &mut Interpreter, random: &mut Rng) -> Option<Result<(), RunError>> {
    net.abandon();
    fill_inputs(net, random);
    (0..STEP_BUDGET).find_map(|_| match net.step() {
        Ok(progress) if progress.is_pending() => None,
        ending => Some(ending.map(drop)),
    })
}

/// A checksum of the integer outputs, or the error. The bits of a NaN may differ from run to run.
fn outcome(net: &Interpreter, ending: Result<(), RunError>) -> Result<u32, RunError> {
    ending.inspect_err(|error| {
        assert!(error.fault != Fault::BrokenPlan, "{error}");
        format_error(error);
    })?;
    let mut sum = 0u32;
    for index in 0..net.output_count() {
        let output = net.output(index).expect("the run has finished");
        _ = output.argmax();
        if output.dtype().name().contains("int") {
            sum = output.bytes().iter().fold(sum, |sum, &b| sum.wrapping_mul(31) ^ u32::from(b));
        }
    }
    Ok(sum)
}

fn fill_inputs(net: &mut Interpreter, random: &mut Rng) {
    for index in 0..net.input_count() {
        let dtype = net.input_info(index).expect("the input exists").dtype();
        fill(net.input(index).expect("the input exists").bytes_mut(), dtype, random);
    }
}

/// Fills an input with noise, small numbers that are valid indices, or the extremes of its type.
pub fn fill(bytes: &mut [u8], dtype: DType, random: &mut Rng) {
    let (size, style) = ((dtype.size() as usize).clamp(1, 8), random.u32(..4));
    let least = 1i64 << (8 * size - 1);
    let mut extremes = [least, !least, -1, 0];
    if dtype == DType::F32 {
        extremes = [f32::MIN, f32::INFINITY, f32::NAN, 0.0].map(|x| x.to_bits().into());
    }
    let constant = extremes[random.u32(..4) as usize];
    for element in bytes.chunks_mut(size) {
        let value = match style {
            0 => random.i64(..),
            1 if dtype == DType::F32 => (random.u32(..9) as f32 - 4.0).to_bits().into(),
            1 => random.u32(..3).into(),
            2 => extremes[random.u32(..4) as usize],
            _ => constant,
        };
        element.copy_from_slice(&value.to_le_bytes()[..element.len()]);
    }
}

/// Formats an error, to check that doing so does not panic.
fn format_error(error: &dyn Display) {
    struct Discard;
    impl Write for Discard {
        fn write_str(&mut self, _: &str) -> fmt::Result {
            Ok(())
        }
    }
    write!(Discard, "{error}").expect("errors can be formatted");
}
