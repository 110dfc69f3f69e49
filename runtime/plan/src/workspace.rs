//! The layout of the arena during a load.
//!
//! ```text
//! | plan, growing up →      free      ← buffer records, growing down | tensor records |
//! ```
//!
//! The records are not needed once the buffers are placed, so the state and scratch reuse their
//! memory.

use crate::error::{Problem, Result};
use crate::limits::Limit;
use crate::placement::{self, Buffer};
use crate::plan::{ALIGN, Header, Operand, Space};
use bytemuck::{Pod, Zeroable};
use goldcrest_kernels::slices::copy_within;

/// What the loader knows of one tensor.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct TensorRecord {
    /// One of the constants below.
    pub value: u8,
    pub dtype: u8,
    /// How many reads remain: by operators that are not yet lowered, and as an output of the
    /// subgraph.
    pub reads_left: u16,
    /// The place of its operand; for a deferred tensor, the index of its operator.
    pub place: u32,
    /// Where its shape is in the plan, or zero if the stored one is right. For a compressed or
    /// sparse constant, which stays unwritten, the last step that decoded it.
    pub shape: u32,
}

impl TensorRecord {
    pub const UNWRITTEN: u8 = 0;
    /// Other tensors may have the same bytes.
    pub const SHARED: u8 = 1;
    /// No other tensor has the same bytes, so its last reader may overwrite them.
    pub const OWNED: u8 = 2;
    /// It has no bytes; the operator that reads it does the work of the one that writes it.
    pub const DEFERRED: u8 = 3;

    /// A `dtype` for an unwritten tensor. Its `place` is then its position in the model's list of
    /// compressed tensors, counted from one, or zero if it is not listed.
    pub const LISTING_KNOWN: u8 = u8::MAX;
}

pub(crate) struct Workspace<'a> {
    /// Aligned at both ends.
    bytes: &'a mut [u8],
    plan_len: usize,
    /// Where the tensor records start.
    tensors_at: usize,
    buffer_count: usize,
    peak: usize,
}

impl<'a> Workspace<'a> {
    /// `bytes` must start aligned.
    pub fn new(bytes: &'a mut [u8]) -> Self {
        let len = bytes.len().min(Limit::Bytes.max() as usize) / ALIGN * ALIGN;
        let bytes = bytes.get_mut(..len).unwrap_or_default();
        Self { bytes, plan_len: 0, tensors_at: len, buffer_count: 0, peak: 0 }
    }

    /// Reserves memory for the tensor records. Call it before any other method.
    pub fn add_tensors(&mut self, count: usize) -> Result<()> {
        Limit::Tensors.check(count)?;
        let records = (count * size_of::<TensorRecord>()).next_multiple_of(ALIGN);
        self.need(records)?;
        self.tensors_at -= records;
        Ok(())
    }

    fn buffers_at(&self) -> usize {
        self.tensors_at - self.buffer_count * size_of::<Buffer>()
    }

    /// Checks that `more` bytes are free, and counts them towards the peak. After one failure every
    /// later call fails too, so the error is not lost if a caller ignores it.
    fn need(&mut self, more: usize) -> Result<()> {
        let needed = (self.plan_len + self.bytes.len() - self.buffers_at()).saturating_add(more);
        Limit::Bytes.check(needed)?;
        self.peak = self.peak.max(needed);
        if self.peak > self.bytes.len() {
            return Err(Problem::ArenaTooSmall {
                needed: self.peak as u32,
                found: 0,
                exact: false,
            });
        }
        Ok(())
    }

    /// The most bytes that were in use at once.
    pub fn peak(&self) -> usize {
        self.peak
    }

    pub fn plan(&self) -> &[u8] {
        self.bytes.get(..self.plan_len).unwrap_or_default()
    }

    /// The plan before `at`, and from there on.
    #[inline(never)]
    pub fn split_plan(&mut self, at: u32) -> Option<(&mut [u8], &mut [u8])> {
        self.bytes_at(0, self.plan_len)?.split_at_mut_checked(at as usize)
    }

    /// Adds `len` zero bytes to the plan, and gives their offset.
    pub fn append(&mut self, len: usize) -> Result<u32> {
        Limit::Bytes.check(len)?;
        let (at, len) = (self.plan_len, len.next_multiple_of(ALIGN));
        self.need(len)?;
        self.plan_len += len;
        // As words, so that a firmware links no routine for clearing unaligned bytes.
        self.records::<u32>(at as u32, len / 4)?.fill(0);
        Ok(at as u32)
    }

    /// Removes aligned bytes from the plan. The bytes after them move down, so no step may follow
    /// them.
    pub fn remove(&mut self, bytes: core::ops::Range<u32>) -> Result<()> {
        let rest = bytes.end as usize..self.plan_len;
        self.plan_len -= bytes.len();
        copy_within(self.bytes, rest, bytes.start as usize).ok_or(Problem::BrokenPlan)
    }

    /// Removes everything from offset `at` to the end of the plan.
    pub fn truncate(&mut self, at: u32) {
        self.plan_len = at as usize;
    }

    #[inline(never)]
    fn bytes_at(&mut self, at: u32, len: usize) -> Option<&mut [u8]> {
        self.bytes.get_mut(at as usize..at as usize + len)
    }

    /// Records that were appended at `at`.
    #[inline]
    pub fn records<T: Pod>(&mut self, at: u32, count: usize) -> Result<&mut [T]> {
        let bytes = self.bytes_at(at, count * size_of::<T>());
        bytes.and_then(|bytes| bytemuck::try_cast_slice_mut(bytes).ok()).ok_or(Problem::BrokenPlan)
    }

    /// Returns an `Option`, which fits in a register. A `Result` would cost each call flash and stack.
    #[inline(never)]
    fn find<T: Pod>(&mut self, at: u32) -> Option<&mut T> {
        bytemuck::try_from_bytes_mut(self.bytes.get_mut(at as usize..at as usize + size_of::<T>())?)
            .ok()
    }

    #[inline(always)]
    pub fn record<T: Pod>(&mut self, at: u32) -> Result<&mut T> {
        self.find(at).ok_or(Problem::BrokenPlan)
    }

    #[inline(always)]
    pub fn header(&mut self) -> Result<&mut Header> {
        self.record(0)
    }

    /// `index` is below the count that `add_tensors` was given.
    #[inline(always)]
    pub fn tensor(&mut self, index: usize) -> Result<&mut TensorRecord> {
        self.record((self.tensors_at + index * size_of::<TensorRecord>()) as u32)
    }

    /// Some of the records that `add_tensors` has reserved; none if they are past its end.
    #[inline(always)]
    pub fn tensors(&mut self, first: usize, count: usize) -> &mut [TensorRecord] {
        let bytes = self.bytes.get_mut(self.tensors_at + first * size_of::<TensorRecord>()..);
        let bytes = bytes.and_then(|bytes| bytes.get_mut(..count * size_of::<TensorRecord>()));
        bytes.and_then(|bytes| bytemuck::try_cast_slice_mut(bytes).ok()).unwrap_or_default()
    }

    pub fn buffer_count(&self) -> u32 {
        self.buffer_count as u32
    }

    pub fn add_buffer(&mut self, size: u32) -> Result<u32> {
        Limit::Bytes.check(size as usize)?;
        Limit::Tensors.check(self.buffer_count + 1)?;
        self.need(size_of::<Buffer>())?;
        let id = self.buffer_count as u32;
        self.buffer_count += 1;
        *self.buffer(id)? = Buffer::new(size);
        Ok(id)
    }

    fn find_buffer(&mut self, id: u32) -> Option<&mut Buffer> {
        self.find((self.tensors_at - (id as usize + 1) * size_of::<Buffer>()) as u32)
    }

    #[inline(always)]
    pub fn buffer(&mut self, id: u32) -> Result<&mut Buffer> {
        self.find_buffer(id).ok_or(Problem::BrokenPlan)
    }

    /// Notes that an operand is live at `time`, which is an offset in the plan.
    pub fn mark_live(&mut self, operand: Operand, time: u32) -> Option<()> {
        if operand.space() == Space::Scratch {
            let created = self.buffer_count as u16;
            self.find_buffer(operand.offset())?.mark_live(time, created);
        }
        Some(())
    }

    /// Gives every buffer its offset, and returns the bytes that they span.
    pub fn place_buffers(&mut self) -> Result<u32> {
        let temporary = placement::temporary_words(self.buffer_count) * size_of::<u64>();
        self.need(temporary)?;
        let both = temporary + self.buffer_count * size_of::<Buffer>();
        let (temporary, buffers) = self
            .records::<u64>((self.tensors_at - both) as u32, both / 8)?
            .split_at_mut_checked(temporary / 8)
            .ok_or(Problem::BrokenPlan)?;
        let buffers: &mut [Buffer] = bytemuck::try_cast_slice_mut(buffers).unwrap_or_default();
        reverse(buffers);
        let span = placement::place(buffers, temporary).ok_or(Problem::BrokenPlan)?;
        reverse(buffers);
        Limit::Bytes.check(span as usize)?;
        Ok(span)
    }
}

/// Not inlined, so that there is one copy of the loop.
#[inline(never)]
fn reverse(buffers: &mut [Buffer]) {
    buffers.reverse();
}
