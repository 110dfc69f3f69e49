//! The frame of a function, and the records in flash that fill it.
//!
//! The host cuts a layer into *jobs*: a run of pixels, a band of rows, a range of filters. A job is a
//! record of offsets and counts. One shared routine copies each record to the stack and calls the
//! kernel's *body*, which may then use every register. So edges and remainders need little code,
//! and layers that differ only in size have the same body.
//!
//! The last words of the records are stored once if they are the same in all. So a kernel gives the
//! lowest numbers to the words that change from job to job.

use std::fmt::{self, Display};
use std::ops::Range;

use super::thumb::Thumb;
use crate::codegen::{Assembly, Candidate, Kernel, Request, Slot};
use crate::emit_asm;

/// A word of the frame. It prints as its address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Var(pub usize);

/// A record has these three as offsets, and the frame has them as addresses.
pub const INPUT: Var = Var(0);
pub const WEIGHTS: Var = Var(1);
pub const OUTPUT: Var = Var(2);
// Words 3 to 19 are the kernel's own.
pub const SCRATCH: Var = Var(20);
const RETURN: Var = Var(21);
/// For a routine that the body calls, if it needs `lr`.
pub const ROUTINE_RETURN: Var = Var(22);
const FRAME_BYTES: usize = 4 * 23;

/// The bytes of a part's records, of one record, and of the words that all records share.
const HEADER_WORDS: usize = 3;
/// Records are copied this many words at a time.
const RECORD_GRAIN: usize = 4;
const RUNNER_CYCLES: usize = 42;
const JOB_CYCLES: usize = 55;
const GRAIN_CYCLES: usize = 14;

impl Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[sp, #{}]", 4 * self.0)
    }
}

impl Var {
    /// Adds a constant. It changes `r0`.
    pub fn add(self, t: &mut Thumb, value: impl Into<i64>) {
        emit_asm!(t, "ldr r0, {self}");
        t.add("r0", value);
        emit_asm!(t, "str r0, {self}");
    }

    /// Subtracts one and sets the flags. It changes `r0`.
    pub fn count_down(self, t: &mut Thumb) {
        self.add(t, -1);
    }
}

pub struct Job(Vec<i32>);

impl Job {
    /// Where it starts in the input, the weights and the output.
    pub fn new(input: impl Into<i64>, weights: u32, output: u32) -> Self {
        Self(vec![input.into() as i32, weights as i32, output as i32, 0])
    }

    pub fn with(mut self, var: Var, value: impl Into<i64>) -> Self {
        let len = (var.0 + 1).next_multiple_of(RECORD_GRAIN).max(self.0.len());
        self.0.resize(len, 0);
        self.0[var.0] = value.into() as i32;
        self
    }

    pub fn get(&self, var: Var) -> u32 {
        self.0[var.0] as u32
    }
}

/// The mean of a count over the jobs, for the estimate of their cycles.
pub fn mean(jobs: &[Job], count: impl Fn(&Job) -> u32) -> f64 {
    jobs.iter().map(|job| f64::from(count(job))).sum::<f64>() / jobs.len() as f64
}

/// Work that can be cut into equal pieces.
#[derive(Clone, Copy)]
pub struct Work {
    pub pieces: u32,
    /// At least the cycles of one piece.
    pub cycles: u64,
}

impl Work {
    /// Ranges of about equal length that each take at most `limit` cycles, or have one piece.
    pub fn split(self, limit: Option<u64>) -> impl Iterator<Item = Range<u32>> + Clone {
        let pieces = u64::from(self.pieces);
        let most = limit.map_or(pieces, |limit| limit.saturating_sub(400) / self.cycles.max(1));
        let ranges = pieces.div_ceil(most.max(1));
        let start = move |range: u64| (range * pieces / ranges) as u32;
        (0..ranges).map(move |range| start(range)..start(range + 1))
    }

    /// Cuts `tiles` tiles, each of which takes `setup` cycles and then all of this work. Returns
    /// ranges of tiles and of pieces. It cuts a tile only if the tile alone is over the limit.
    pub fn split_tiles(
        self,
        tiles: u32,
        setup: u64,
        limit: Option<u64>,
    ) -> Vec<(Range<u32>, Range<u32>)> {
        let tiles = Self { pieces: tiles, cycles: setup + u64::from(self.pieces) * self.cycles };
        let pieces = self.split(limit.map(|limit| limit.saturating_sub(setup)));
        tiles.split(limit).flat_map(|t| pieces.clone().map(move |p| (t.clone(), p))).collect()
    }
}

/// A body and its jobs.
pub struct Function {
    body: Thumb,
    jobs: Vec<Job>,
}

impl Function {
    /// The body starts with the address of the operands in `r0`.
    pub fn new(jobs: Vec<Job>, write_body: impl FnOnce(&mut Thumb, &[Job])) -> Self {
        let mut body = Thumb::new(jobs.len() as f64);
        let runner = body.assembly.routine(runner());
        emit_asm!(body.assembly, "mov r3, lr", "bl {runner}");
        emit_asm!(body, "str lr, {RETURN}");
        write_body(&mut body, &jobs);
        emit_asm!(body, "ldr pc, {RETURN}");
        Self { body, jobs }
    }

    fn record_words(&self) -> usize {
        self.jobs[0].0.len()
    }

    /// How many of a record's words are stored for each job. The rest are stored once.
    fn own_words(&self) -> usize {
        let differs =
            |word: &usize| self.jobs.iter().any(|job| job.0[*word] != self.jobs[0].0[*word]);
        let last = (0..self.record_words()).rfind(differs);
        last.map_or(self.record_words(), |last| (last + 1).next_multiple_of(RECORD_GRAIN))
    }

    fn cycles(&self) -> u64 {
        let job = JOB_CYCLES + GRAIN_CYCLES * self.record_words() / RECORD_GRAIN;
        self.body.cycles as u64 + (RUNNER_CYCLES + job * self.jobs.len()) as u64
    }

    /// With no scratch, no weights and no lead.
    pub fn candidate<'a>(
        &self,
        name: &'static str,
        generate: impl Fn() -> Kernel + 'a,
    ) -> Candidate<'a> {
        let words = HEADER_WORDS + self.record_words() + self.own_words() * (self.jobs.len() - 1);
        Candidate {
            name,
            cycles: self.cycles(),
            constant_bytes: 4 * words as u32,
            code_bytes: self.body.bytes,
            scratch_bytes: 0,
            lead: None,
            generate: Box::new(generate),
        }
    }

    /// If the layer takes longer than a part may, each job is a part.
    pub fn kernel(self, request: &Request, weights: &[i32]) -> Kernel {
        let is_split = request.max_part_cycles.is_some_and(|limit| self.cycles() > limit);
        let parts = if is_split { self.jobs.len() } else { 1 };
        let own = self.own_words();
        let shared = &self.jobs[0].0[own..];
        let header: [_; HEADER_WORDS] =
            [own * self.jobs.len() / parts, own, shared.len()].map(|words| 4 * words as i32);
        let records = self.jobs.iter().flat_map(|job| &job.0[..own]);
        let params = header.iter().chain(shared).chain(records);
        Kernel {
            code: self.body.assembly,
            weights: weights.iter().flat_map(|word| word.to_le_bytes()).collect(),
            params: params.flat_map(|word| word.to_le_bytes()).collect(),
            parts: parts as u32,
            longest_part: None,
        }
    }
}

/// Runs the jobs of a part. `lr` points to the body, and `r3` is the function's return address.
fn runner() -> Assembly {
    use Slot::*;
    let [input, weights, params, output, scratch] =
        [Input, Weights, Params, Output, Scratch].map(Slot::offset);
    let mut asm = Assembly::new();
    asm.comment("runs each job of a part");
    emit_asm!(asm, "push {{r3, r4, r5, r6, r7, r8, r9, r10, r11}}", "mov r2, lr");
    asm.comment("r4 = bytes of a part's records, r5 = bytes of one record");
    emit_asm!(asm, "ldr r3, [r0, #{params}]", "ldm r3!, {{r4, r5, r6}}", "add r3, r6");
    emit_asm!(asm, "mla r1, r1, r4, r3", "add r4, r1");
    let job = asm.label_here();
    emit_asm!(asm, "adds r3, r1, r5", "push {{r0, r2, r3, r4, r5}}");
    emit_asm!(asm, "sub sp, #{FRAME_BYTES}", "mov r4, sp");
    let is_copied = asm.label();
    let copy_words = |asm: &mut Assembly| {
        let again = asm.label_here();
        emit_asm!(asm, "ldm r1!, {{r5, r6, r7, r8}}", "stm r4!, {{r5, r6, r7, r8}}");
        emit_asm!(asm, "cmp r1, r3", "bne {again}");
    };
    copy_words(&mut asm);
    asm.comment("the words that all the records share");
    emit_asm!(asm, "ldr r1, [r0, #{params}]", "ldr r3, [r1, #8]", "cbz r3, {is_copied}");
    emit_asm!(asm, "adds r1, #12", "add r3, r1");
    copy_words(&mut asm);
    asm.place(is_copied);
    emit_asm!(asm, "ldm sp, {{r4, r5, r6}}", "ldr r1, [r0, #{input}]");
    emit_asm!(asm, "ldr r3, [r0, #{weights}]", "ldr r7, [r0, #{output}]");
    emit_asm!(asm, "ldr r8, [r0, #{scratch}]", "add r4, r1", "add r5, r3", "add r6, r7");
    emit_asm!(asm, "stm sp, {{r4, r5, r6}}", "str r8, {SCRATCH}", "blx r2");
    emit_asm!(asm, "add sp, #{FRAME_BYTES}", "pop {{r0, r2, r3, r4, r5}}");
    emit_asm!(asm, "mov r1, r3", "cmp r1, r4", "bne {job}");
    emit_asm!(asm, "pop {{r3, r4, r5, r6, r7, r8, r9, r10, r11}}", "bx r3");
    asm
}
