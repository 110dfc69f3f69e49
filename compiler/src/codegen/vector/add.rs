//! The candidate for an ADD. Its parameters have the offset and the length of each part.

use super::{Code, Meter};
use crate::codegen::{Add, AddFormula, Candidate, Kernel, Request};

/// The function for a formula, and what it costs.
pub struct AddLoop<M> {
    pub code: Code<M>,
    pub cycles_per_part: u64,
    /// The elements of one round of the loop.
    pub lanes: u32,
    pub cycles_per_round: u64,
}

/// Empty if no formula is exact for the layer.
pub fn candidates<'a, M: Meter>(
    request: &Request<'a>,
    add: &Add,
    write: fn(&AddFormula) -> AddLoop<M>,
) -> Vec<Candidate<'a>> {
    let Some(formula) = AddFormula::search(add) else { return Vec::new() };
    let AddLoop { code, cycles_per_part, lanes, cycles_per_round } = write(&formula);
    let rounds = u64::from(add.len.div_ceil(lanes));
    let budget = request.max_part_cycles.unwrap_or(u64::MAX).saturating_sub(cycles_per_part);
    let parts = rounds.div_ceil((budget / cycles_per_round).max(1));
    let len = rounds.div_ceil(parts) as u32 * lanes;
    let ranges = (0..add.len).step_by(len as usize).map(|at| [at, len.min(add.len - at)]);
    let params: Vec<u8> = ranges.flatten().flat_map(u32::to_le_bytes).collect();
    let (parts, asm) = (add.len.div_ceil(len), code.asm);
    vec![Candidate {
        name: "add_affine_i8",
        cycles: rounds * cycles_per_round + u64::from(parts) * cycles_per_part,
        constant_bytes: params.len() as u32,
        code_bytes: code.bytes,
        scratch_bytes: 0,
        lead: Some(0),
        generate: Box::new(move || Kernel {
            code: asm.clone(),
            weights: Vec::new(),
            params: params.clone(),
            parts,
            longest_part: None,
        }),
    }]
}
