//! Packs a plan for flash, with only the constants that its steps read.

use super::{AlignedBytes, Prepared};
use crate::hash::fnv1a;
use crate::ops::basic::{JUMP_ID, Jump};
use crate::plan::{self, ALIGN, END, Entry, Header, Operand, Port, Space, StateRecord, StepHeader};
use bytemuck::{Pod, bytes_of};
use std::collections::HashMap;
use std::vec::Vec;

/// How the steps of a packed plan name their kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelIds {
    /// As before, by row: for a firmware that has the whole table.
    ByRow,
    /// By index in [`Flashed::kernels`].
    Listed,
}

/// A model that needs no .tflite file.
pub struct Flashed {
    /// The plan, then its constants. It serves as both [`Space::Plan`] and [`Space::Model`].
    pub image: AlignedBytes,
    /// The kernels that it uses, as [`kernel_at`](crate::operator::kernel_at) names them.
    pub kernels: Vec<u16>,
}

#[derive(Default)]
struct Packer<'p> {
    image: Vec<u8>,
    /// Each constant operand's place in the image, and its bytes.
    uses: Vec<(usize, &'p [u8])>,
}

impl<'p> Packer<'p> {
    fn push(&mut self, bytes: &[u8]) -> u32 {
        self.image.resize(self.image.len().next_multiple_of(ALIGN), 0);
        let at = self.image.len();
        self.image.extend_from_slice(bytes);
        at as u32
    }

    fn set<T: Pod>(&mut self, at: usize, value: T) {
        self.image[at..][..size_of::<T>()].copy_from_slice(bytes_of(&value));
    }

    fn note(&mut self, at: usize, operand: Operand, prepared: &'p Prepared<'_>) {
        if operand.is_constant() {
            self.uses.push((at, prepared.constant(operand)));
        }
    }

    /// Appends each distinct constant once, and points its operands at it.
    fn append_constants(&mut self) {
        let mut placed = HashMap::from([(&[][..], 0)]);
        for (at, bytes) in core::mem::take(&mut self.uses) {
            let offset = *placed.entry(bytes).or_insert_with(|| self.push(bytes));
            self.set(at, Operand::new(Space::Plan, offset, bytes.len() as u32));
        }
    }
}

impl Prepared<'_> {
    /// Packs a plan that was made with `build_time` set.
    pub fn flash(&self, ids: KernelIds) -> Flashed {
        let (mut packer, mut kernels) = (Packer::default(), Vec::new());
        packer.push(&self.plan[..Entry::offset(self.entries().len()) as usize]);

        let mut state_records = END;
        for (_, record) in plan::state_records(&self.plan) {
            state_records = packer.push(bytes_of(&StateRecord { next: state_records, ..*record }));
        }
        packer.set(
            0,
            Header {
                state_records,
                fingerprint: fnv1a(&[&self.model[..self.file_len]]),
                ..self.header()
            },
        );

        for (index, entry) in self.entries().iter().enumerate() {
            let (inputs, outputs) = self.ports(entry);
            let ports = packer.push(&[]);
            for port in inputs.iter().chain(outputs) {
                let at = packer.push(bytes_of(port)) as usize;
                packer.note(at + core::mem::offset_of!(Port, data), port.data, self);
                packer.note(at + core::mem::offset_of!(Port, name), port.name, self);
            }
            let start = self.pack_steps(entry, &mut packer, &mut |id| {
                let index = kernels.iter().position(|&known| known == id).unwrap_or_else(|| {
                    kernels.push(id);
                    kernels.len() - 1
                });
                if ids == KernelIds::Listed { index as u16 } else { id }
            });
            let at = Entry::offset(index) as usize;
            packer.set(at, Entry { start, ports, ..*entry });
            packer.note(at + core::mem::offset_of!(Entry, key), entry.key, self);
        }
        packer.append_constants();
        Flashed { image: AlignedBytes::new(&packer.image), kernels }
    }

    /// Returns the new offset of the first step.
    fn pack_steps<'p>(
        &'p self,
        entry: &Entry,
        packer: &mut Packer<'p>,
        rename: &mut dyn FnMut(u16) -> u16,
    ) -> u32 {
        let mut moved = HashMap::from([(END, END)]);
        for (old, step) in self.chain(entry) {
            moved.insert(old, packer.push(bytes_of(step.header)));
            for operand in step.inputs.iter().chain(step.outputs) {
                let at = packer.push(bytes_of(operand));
                packer.note(at as usize, *operand, self);
            }
            packer.push(step.params);
        }
        for (old, step) in self.chain(entry) {
            let (next, kernel) = (moved[&step.header.next], rename(step.header.kernel));
            packer.set(moved[&old] as usize, StepHeader { next, kernel, ..*step.header });
            if step.header.kernel == JUMP_ID {
                let jump: Jump = bytemuck::pod_read_unaligned(step.params);
                let at = moved[&old] + Jump::OFFSET;
                packer.set(at as usize, Jump { target: moved[&jump.target], ..jump });
            }
        }
        moved[&entry.start]
    }
}
