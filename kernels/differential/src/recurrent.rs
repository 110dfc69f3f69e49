//! Whole recurrent cells over several time steps, with the back end's loops and with the reference
//! loops.

use crate::int8::cases::REFUSED;
use crate::{Memory, Mismatch, Random, compare};
use bytemuck::Pod;
use core::array::from_fn;
use core::ops::RangeInclusive;
use goldcrest_kernels::fixed::{Clamp, FloatClamp, Multiplier};
use goldcrest_kernels::in_out::InOut;
use goldcrest_kernels::isa::Isa;
use goldcrest_kernels::recurrent::lstm::gates::{CELL_POWERS, CellUpdate, HiddenUpdate};
use goldcrest_kernels::recurrent::lstm::norm::Norm;
use goldcrest_kernels::recurrent::lstm::table::{self, Method, Variant, Width};
use goldcrest_kernels::recurrent::lstm::{
    Arithmetic, Cell, LstmDims, OptionalWeights, State, Weights, series,
};
use goldcrest_kernels::recurrent::{Activation, Loops, Mode, Sequence, rnn};

fn multiplier(random: &mut Random, shifts: RangeInclusive<i32>) -> Multiplier {
    let any = random.int(1 << 30..=i32::MAX);
    Multiplier { mantissa: random.pick(&[1 << 30, i32::MAX, any, any]), shift: random.int(shifts) }
}

/// Usually a multiplier near `2^usual`, which does not saturate a gate. Sometimes any multiplier.
fn gate_multiplier(random: &mut Random, usual: i32) -> Multiplier {
    match random.int(0..=19) {
        0 => Multiplier::default(),
        1 | 2 => multiplier(random, -31..=13),
        // The kernels change their method of rescaling around here.
        3 => multiplier(random, -3..=1),
        _ => multiplier(random, usual - 4..=usual + 2),
    }
}

fn sequence(random: &mut Random, outputs: usize) -> Sequence {
    // A few cases are so deep that 16x8 sums could overflow 32 bits.
    let most = random.pick(&[5, 70, 70]);
    let inputs = if outputs < 9 && random.one_in(8) {
        random.size(505..=520)
    } else {
        random.size(1..=most)
    };
    Sequence {
        batches: random.size(1..=2) as u32,
        steps: random.size(1..=7) as u32,
        input_size: inputs as u32,
        output_size: outputs as u32,
        output_stride: outputs as u32,
        flags: random.pick(&[0, Sequence::TIME_MAJOR]),
    }
}

fn weights<'a, B: Pod>(
    memory: &mut Memory<'a>,
    dims: &LstmDims,
    shrink: impl Fn(&mut B),
) -> Weights<'a, i8, B> {
    let cells = dims.cells as usize;
    let mut matrices = |depth: u32| from_fn(|_| &*memory.take(cells * depth as usize));
    let (input, recurrent) =
        (matrices(dims.sequence.input_size), matrices(dims.sequence.output_size));
    let biases = memory.take(4 * cells);
    biases.iter_mut().for_each(shrink);
    let mut biases = biases.chunks_exact(cells);
    Weights { input, recurrent, bias: from_fn(|_| biases.next().unwrap_or_default()) }
}

/// Runs both cells from one random state. The fast one writes its output over its input.
fn compare_cells<T, Fast, Plain>(
    memory: &mut Memory<'_>,
    mut fast: Cell<'_, Fast>,
    mut plain: Cell<'_, Plain>,
) -> Result<(), Mismatch>
where
    T: Pod + Into<i64>,
    Fast: Arithmetic<Activation = T, Value = i16>,
    Plain: Arithmetic<Activation = T, Value = i16>,
{
    let LstmDims { sequence, cells } = *fast.dims();
    let (frames, batches) = (sequence.frames(), sequence.batches as usize);
    let (inputs, outputs) =
        (frames * sequence.input_size as usize, frames * sequence.output_size as usize);
    let lead = sequence.lead().ok_or(Mismatch::Other("a forward walk has no lead"))?;
    let (shared, expected) = (memory.take::<T>(lead + inputs), memory.take::<T>(outputs));
    let mut plain_state = State::<Plain> {
        hidden: memory.take(batches * sequence.output_size as usize),
        cell: memory.take(batches * cells as usize),
    };
    let mut fast_state = State::<Fast> {
        hidden: memory.take(plain_state.hidden.len()),
        cell: memory.take(plain_state.cell.len()),
    };
    fast_state.hidden.copy_from_slice(plain_state.hidden);
    fast_state.cell.copy_from_slice(plain_state.cell);

    let mut apart = InOut::apart(&shared[lead..], expected);
    (0..frames)
        .try_for_each(|done| plain.step(done, &mut apart, &mut plain_state))
        .ok_or(REFUSED)?;
    let size = size_of::<T>();
    let mut overlapped = InOut::within(
        bytemuck::cast_slice_mut(shared),
        lead * size..(lead + inputs) * size,
        0..outputs * size,
    )
    .ok_or(Mismatch::Other("the output does not fit"))?;
    (0..frames)
        .try_for_each(|done| fast.step(done, &mut overlapped, &mut fast_state))
        .ok_or(REFUSED)?;

    compare("output", &shared[..outputs], expected)?;
    compare("cell", fast_state.cell, plain_state.cell)?;
    memory.check_guards()
}

fn cell_clip(random: &mut Random) -> Clamp {
    let max = random.int(0..=32767);
    random.pick(&[Clamp { min: -max, max }, Clamp { min: -32768, max: 32767 }])
}

/// `shrink` shifts a random bias down to a likely size.
fn lstm<T: Width + Into<i64>>(
    seed: u32,
    memory: &mut [u8],
    zero_points: RangeInclusive<i32>,
    shrink: fn(&mut T::Bias, u32),
    [batched, single, few_inputs, reference]: [&Variant<T>; 4],
) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let (cells, extra_bits) = (random.size(1..=36), 8 * (size_of::<T>() as i32 - 1));
    let dims = LstmDims { sequence: sequence(random, cells), cells: cells as u32 };
    let cell_power = if random.one_in(4) { random.int(CELL_POWERS) } else { random.int(-15..=-9) };
    let hidden_shifts = if random.one_in(6) { -31..=-1 } else { extra_bits - 23..=extra_bits - 21 };
    let params = table::Params {
        dims,
        input: from_fn(|_| gate_multiplier(random, -extra_bits)),
        recurrent: from_fn(|_| gate_multiplier(random, -extra_bits)),
        input_zero_point: random.int(zero_points.clone()),
        update_cell: CellUpdate {
            admitted: multiplier(random, -30 - cell_power..=-29 - cell_power),
            clip: cell_clip(random),
        },
        update_hidden: HiddenUpdate {
            cell_power,
            hidden: multiplier(random, hidden_shifts),
            zero_point: random.int(zero_points),
        },
    };
    let variant = match Method::choose::<T>(Isa::NATIVE, &dims) {
        Method::Batched => batched,
        Method::Single => single,
        Method::FewInputs => few_inputs,
    };
    let bias_shift = random.pick(&[0, 17, 17, 17]);
    let weights = weights(memory, &dims, |bias| shrink(bias, bias_shift));
    let [fast, plain] = [Isa::NATIVE, Isa::Portable]
        .map(|isa| memory.take_aligned(table::scratch_bytes::<T>(isa, &dims), 4));
    compare_cells(
        memory,
        table::cell::<T>(&params, &weights, variant, fast).ok_or(REFUSED)?,
        table::cell::<T>(&params, &weights, reference, plain).ok_or(REFUSED)?,
    )
}

pub fn lstm_i8(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    type V = Variant<i8>;
    let variants = [&V::BATCHED, &V::SINGLE, &V::FEW_INPUTS, &V::REFERENCE];
    lstm::<i8>(seed, memory, -128..=127, |bias, shift| *bias >>= shift, variants)
}

pub fn lstm_i16(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    type V = Variant<i16>;
    let variants = [&V::SINGLE, &V::SINGLE, &V::FEW_INPUTS, &V::REFERENCE];
    lstm::<i16>(seed, memory, 0..=0, |bias, shift| *bias >>= 25 + shift, variants)
}

pub fn lstm_variants(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let [coupled, peeps, normalizes, projects] = from_fn(|_| random.one_in(2));
    let cells = random.size(1..=36);
    let outputs = if projects { random.size(1..=36) } else { cells };
    let dims = LstmDims { sequence: sequence(random, outputs), cells: cells as u32 };
    let mut weights = weights(memory, &dims, |bias: &mut i32| *bias >>= 17);
    let (peephole, gain) = (&*memory.take::<i16>(cells), &*memory.take::<i16>(cells));
    let mut variations = OptionalWeights {
        peephole: [true, true, false, true].map(|has| if has && peeps { peephole } else { &[] }),
        gain: [if normalizes { gain } else { &[] }; 4],
        projection: &*memory.take::<i8>(if projects { outputs * cells } else { 0 }),
        projection_bias: if outputs <= cells { &weights.bias[1][..outputs] } else { &[] },
    };
    if coupled {
        (weights.input[0], weights.recurrent[0], weights.bias[0]) = (&[], &[], &[]);
        (variations.peephole[0], variations.gain[0]) = (&[], &[]);
    }
    let plain_params = series::Params {
        shared: series::Shared {
            dims,
            loops: Loops::PLAIN,
            input: from_fn(|_| gate_multiplier(random, 0)),
            recurrent: from_fn(|_| gate_multiplier(random, 0)),
            input_zero_point: random.int(-128..=127),
            hidden_zero_point: random.int(-128..=127),
            cell_integer_bits: random.size(0..=6) as u32,
            cell_clip: cell_clip(random),
            projection: gate_multiplier(random, -8),
            projection_clip: Clamp { min: -128, max: 127 },
        },
        peephole: from_fn(|_| gate_multiplier(random, -16)),
        norm: from_fn(|_| Norm::new(random.int(1..=4000) as f32 * 1e-7)),
        gated: gate_multiplier(random, -21),
        gated_zero_point: random.int(-127..=128),
    };
    let mut fast_params = plain_params;
    fast_params.shared.loops = Loops::FAST;
    let tensors = series::Tensors { weights, variations };
    let [fast, plain] = [Isa::NATIVE, Isa::Portable]
        .map(|isa| memory.take_aligned(series::scratch_bytes(isa, &dims), 4));
    compare_cells(
        memory,
        series::cell(&fast_params, &tensors, fast).ok_or(REFUSED)?,
        series::cell(&plain_params, &tensors, plain).ok_or(REFUSED)?,
    )
}

/// The float products, through the simplest cell that has them. The values are small whole numbers,
/// so that the order of a sum cannot change it.
pub fn rnn_f32(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let units = random.size(1..=30);
    let sequence = Sequence { batches: 1, steps: 1, ..sequence(random, units) };
    let mut whole = |len: usize| {
        let values = memory.take::<f32>(len);
        values.fill_with(|| random.int(-99..=99) as f32);
        values
    };
    let inputs = sequence.input_size as usize;
    let (weights, bias) = ([&*whole(units * inputs), &[], whole(units * units)], whole(units));
    let tensors = rnn::Tensors { input: whole(inputs), auxiliary_input: &[], weights, bias };
    let activation = Activation { tanh: 0, clamp: FloatClamp { min: f32::MIN, max: f32::MAX } };
    let [start, hidden] = from_fn(|_| whole(units));
    let [fast, plain] = [Loops::FAST, Loops::PLAIN].map(|loops| {
        let mode = Mode { loops, asymmetric: 0 };
        let params =
            rnn::Params { sequence, auxiliary_size: 0, activation, mode, scales: [1.0; 3] };
        let output = whole(units);
        hidden.copy_from_slice(start);
        rnn::step(&params, &tensors, 0, hidden, output, &mut []);
        // Adding zero turns -0 into +0.
        output.iter_mut().for_each(|x| *x += 0.0);
        bytemuck::cast_slice::<f32, u32>(output)
    });
    compare("output", fast, plain)?;
    memory.check_guards()
}
