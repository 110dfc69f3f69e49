//! The stack frame of a function.
//!
//! A layer's sizes are variables, which the function copies from its `params`. So layers and bands
//! that differ only in size have the same code.

use super::append_words;
use super::emitter::{Emitter, Relation, Test, Width};
use super::parts::{Edge, Level, Parts};
use crate::codegen::{Kernel, Slot};

/// A word of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Var(u32);

/// Where a routine keeps its return address.
pub const RETURN_ADDRESS: Var = Var(0);

impl Var {
    /// Its distance from the stack pointer.
    pub fn offset(self) -> u32 {
        4 * self.0
    }

    /// An element of the array that starts here.
    pub fn at(self, index: usize) -> Self {
        Self(self.0 + index as u32)
    }
}

/// Allocate the locals first, then the variables that have a value, and last the table.
pub struct Frame {
    parts: Parts,
    locals: u32,
    values: Vec<i32>,
    pointers: Vec<(Slot, Var)>,
    /// What each call adds to a variable: an edge of its part, times a constant.
    terms: Vec<(Var, Edge, i32)>,
    table: Vec<i32>,
}

fn word(value: impl TryInto<i32>) -> i32 {
    value.try_into().ok().expect("a layer's sizes are within `i32`")
}

impl Frame {
    pub fn new(parts: Parts) -> Self {
        let (values, pointers, terms, table) = Default::default();
        Self { parts, locals: 1, values, pointers, terms, table }
    }

    /// An array that starts with no value.
    pub fn locals(&mut self, words: usize) -> Var {
        assert!(self.values.is_empty(), "the locals come first");
        self.locals += words as u32;
        Var(self.locals - words as u32)
    }

    /// A variable that starts as `value`.
    pub fn value(&mut self, value: impl TryInto<i32>) -> Var {
        assert!(self.table.is_empty(), "the table comes last");
        self.values.push(word(value));
        Var(self.locals + self.values.len() as u32 - 1)
    }

    /// A variable that starts as an address, `offset` bytes into an operand. The input and the
    /// output are those of the part's image.
    pub fn pointer(&mut self, slot: Slot, offset: impl TryInto<i32>) -> Var {
        let var = self.value(offset);
        self.pointers.push((slot, var));
        var
    }

    /// Makes `var` start `step` further for each item before `edge`.
    pub fn add_edge(&mut self, var: Var, edge: Edge, step: impl TryInto<i32>) -> Var {
        match edge {
            Edge::Start(level) | Edge::End(level) if self.parts.is_split(level) => {
                self.terms.push((var, edge, word(step)));
            }
            Edge::Start(_) => {}
            Edge::End(level) => {
                let len = word(self.parts.split(level).len);
                self.values[(var.0 - self.locals) as usize] += len * word(step);
            }
        }
        var
    }

    /// A variable that starts as `edge * step`.
    pub fn edge(&mut self, edge: Edge, step: impl TryInto<i32>) -> Var {
        let var = self.value(0);
        self.add_edge(var, edge, step)
    }

    /// A variable that starts as the number of items in the part.
    pub fn item_count(&mut self, level: Level) -> Var {
        let var = self.edge(Edge::End(level), 1);
        self.add_edge(var, Edge::Start(level), -1)
    }

    /// A pointer to the item at `edge`, in an operand whose items have `step` bytes.
    pub fn item_pointer(&mut self, slot: Slot, edge: Edge, step: impl TryInto<i32>) -> Var {
        let var = self.pointer(slot, 0);
        self.add_edge(var, edge, step)
    }

    /// A pointer to words that stay in the `params`.
    pub fn table(&mut self, words: Vec<i32>) -> Var {
        let start = self.pointer(Slot::Params, 4 * (self.values.len() + 1));
        self.table = words;
        start
    }

    /// The kernel whose function sets up this frame and runs `body`.
    pub fn kernel<E: Emitter>(&self, weights: Vec<u8>, body: impl FnOnce(&mut E)) -> Kernel {
        let (mut e, bytes) = (E::default(), 4 * (self.locals + self.values.len() as u32));
        e.enter(bytes);
        self.copy_values(&mut e);
        self.add_terms(&mut e);
        self.add_addresses(&mut e);
        body(&mut e);
        e.leave(bytes);
        let mut params = Vec::new();
        append_words(&mut params, &self.values);
        append_words(&mut params, &self.table);
        let (parts, longest_part) = (self.parts.count() as u32, self.parts.longest);
        Kernel { code: std::mem::take(e.asm()), weights, params, parts, longest_part }
    }

    fn copy_values<E: Emitter>(&self, e: &mut E) {
        let [operands, _, from, to, len, value, spare, _] = E::REGISTERS;
        e.load(Width::Word, from, operands, Slot::Params.offset() as i32);
        e.address_of(to, Var(self.locals));
        e.set(len, 4 * self.values.len() as i32);
        e.copy_bytes(Width::Word, to, from, len, [value, spare]);
    }

    /// Leaves the number of the image in place of the number of the part.
    fn add_terms<E: Emitter>(&self, e: &mut E) {
        let [_, part, start, end, a, b, ..] = E::REGISTERS;
        for level in [Level::Inner, Level::Outer].into_iter().filter(|&l| self.parts.is_split(l)) {
            let split = self.parts.split(level);
            e.asm().comment("a range of this part");
            e.copy(start, part);
            e.divide([part, start], split.count(), self.parts.count(), [a, b]);
            e.set(a, word(split.per_part));
            e.mul(start, a);
            e.add(end, start, a);
            e.set(a, word(split.len));
            e.when(Test(a, Relation::Below, end), |e| e.copy(end, a));
            for (edge, index) in [(Edge::Start(level), start), (Edge::End(level), end)] {
                let terms = self.terms.iter().filter(|term| term.1 == edge);
                terms.for_each(|&(var, _, step)| e.add_product(var, index, step, [a, b]));
            }
        }
    }

    fn add_addresses<E: Emitter>(&self, e: &mut E) {
        let ([operands, image, address, value, ..], images) = (E::REGISTERS, self.parts.images);
        let mut pointers = self.pointers.clone();
        pointers.sort_by_key(|(slot, _)| slot.offset());
        for group in pointers.chunk_by(|a, b| a.0 == b.0) {
            let step = match group[0].0 {
                Slot::Input => images.input_bytes,
                Slot::Output => images.output_bytes,
                _ => 0,
            };
            e.load(Width::Word, address, operands, group[0].0.offset() as i32);
            if images.count > 1 && step > 0 {
                e.set(value, word(step));
                e.mul(value, image);
                e.add(address, address, value);
            }
            for &(_, var) in group {
                e.get(value, var);
                e.add(value, value, address);
                e.put(var, value);
            }
        }
    }
}
