//! The 16x8 GRU and simple RNN, for the Arm DSP extension.
//!
//! The matrix products first leave their rescaled *terms* in the scratch, as a *record* of halfwords
//! for each unit. The element-wise phases then read those records.
//!
//! | File | Job |
//! |---|---|
//! | `project` | the matrix products, and the layout of their weights |
//! | `update` | the activations and the new state |

mod project;
mod update;

use std::ops::Range;

use goldcrest_kernels::isa::Isa;
use goldcrest_kernels::recurrent::gru::Params;

use super::armv6m::Armv6m;
use super::recurrent::code::Address;
use super::recurrent::schedule::{self, Cells, Phase, Schedule};
use super::{Candidate, Kernel, Layer, Request, Slot, recurrent};
use crate::Optimize;
use project::Projection;

type Code = recurrent::code::Code<Armv6m>;

/// The two sources of a gate's terms.
const INPUT: usize = 0;
const STATE: usize = 1;
/// The index of a GRU's candidate. The update and reset gates come before it.
const CANDIDATE: u32 = 2;

/// A 16x8 GRU or simple RNN.
#[derive(Clone, Debug)]
pub struct Gru {
    /// Its sizes and multipliers, as the library kernel takes them.
    pub params: Params,
    /// The matrices for the input and for the state. Gates follow one another.
    pub weights: [Vec<i8>; 2],
    /// Their biases.
    pub biases: [Vec<i32>; 2],
}

impl Gru {
    fn units(&self) -> u32 {
        self.params.sequence.output_size
    }

    fn is_rnn(&self) -> bool {
        self.params.gates == 1
    }

    fn resets_before(&self) -> bool {
        self.params.resets_before != 0
    }

    fn record_bytes(&self) -> u32 {
        4 * self.params.gates
    }

    /// Where a record has a gate's term from one source. A GRU has a word for each source with the
    /// terms of its first two gates. The last word has both terms of the last gate.
    fn term_offset(&self, source: usize, gate: u32) -> u32 {
        match gate + 1 == self.params.gates {
            true => self.record_bytes() - 4 + 2 * source as u32,
            false => 4 * source as u32 + 2 * gate,
        }
    }

    fn hidden(&self) -> Address {
        schedule::state(Slot::Hidden, &self.params.sequence, 2)
    }

    /// The scratch starts with the word for the current projection's correction.
    fn correction(&self) -> Address {
        Address::of(Slot::Scratch)
    }

    fn records(&self) -> Address {
        self.correction().plus(4)
    }

    /// A tile fills up to four records.
    fn all_records_bytes(&self) -> u32 {
        self.units().next_multiple_of(4) * self.record_bytes()
    }

    /// The state times the reset gate, in a GRU that resets before the product.
    fn reset_state(&self) -> Address {
        self.records().plus(self.all_records_bytes())
    }

    fn scratch_bytes(&self) -> u32 {
        4 + self.all_records_bytes() + u32::from(self.resets_before()) * 2 * self.units()
    }

    /// The matrix products of a time step, in their order.
    fn projections(&self, optimize: Optimize) -> Vec<Projection<'_>> {
        let (sequence, all) = (&self.params.sequence, 0..self.params.gates);
        let frame = Address::of(Slot::Input)
            .indexed(schedule::frame_index(sequence), 2 * sequence.input_size);
        let mut weights = Address::of(Slot::Weights);
        let mut next = |source, vector, gates: Range<u32>| {
            let favours_size = optimize == Optimize::Size;
            let projection = Projection {
                gru: self,
                source,
                gates,
                vector,
                weights: weights.clone(),
                favours_size,
            };
            weights = weights.plus(projection.weight_bytes());
            projection
        };
        let mut projections = vec![next(INPUT, frame, all.clone())];
        if self.resets_before() {
            projections.push(next(STATE, self.hidden(), 0..CANDIDATE));
            projections.push(next(STATE, self.reset_state(), CANDIDATE..all.end));
        } else {
            projections.push(next(STATE, self.hidden(), all));
        }
        projections
    }

    fn schedule<'a>(&'a self, projections: &'a [Projection]) -> Schedule<'a, Armv6m> {
        let element_wise = |title, emit: fn(&mut Code, &Gru, Cells)| Phase {
            title,
            cells: self.units(),
            tile_cells: 1,
            prepare: None,
            emit: Box::new(move |code, cells| emit(code, self, cells)),
        };
        let mut phases: Vec<_> = projections.iter().map(Projection::phase).collect();
        if self.resets_before() {
            let reset = element_wise("The state times the reset gate.", update::reset_state);
            phases.insert(phases.len() - 1, reset);
        }
        phases.push(element_wise("The new state.", update::new_state));
        Schedule { isa: Isa::Dsp, sequence: self.params.sequence, batch_frames: 1, phases }
    }
}

/// The ways to run a layer on a core; none unless it is a GRU or a simple RNN.
pub fn candidates<'a>(isa: Isa, request: &Request<'a>) -> Vec<Candidate<'a>> {
    match (isa, request.layer) {
        (Isa::Dsp, Layer::Gru(gru)) => candidate(gru, request).into_iter().collect(),
        _ => Vec::new(),
    }
}

fn candidate<'a>(gru: &'a Gru, request: &Request) -> Option<Candidate<'a>> {
    let projections = gru.projections(request.optimize);
    if !recurrent::has_aligned_operands(request, 2) || !projections.iter().all(Projection::fits) {
        return None;
    }
    let function = gru.schedule(&projections).function(request.max_part_cycles)?;
    Some(Candidate {
        name: if gru.is_rnn() { "rnn_pairs_i16" } else { "gru_pairs_i16" },
        cycles: function.cycles,
        constant_bytes: projections.iter().map(Projection::weight_bytes).sum(),
        code_bytes: function.code_bytes,
        scratch_bytes: gru.scratch_bytes(),
        lead: gru.params.sequence.lead().map(|lead| 2 * lead as u32),
        generate: Box::new(move || {
            let mut weights = Vec::new();
            projections.iter().for_each(|projection| projection.append_weights(&mut weights));
            Kernel {
                code: function.code.clone(),
                weights,
                params: Vec::new(),
                parts: function.parts,
                longest_part: None,
            }
        }),
    })
}
