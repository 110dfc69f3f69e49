//! Convolutions, as a GEMM that makes three products with two multiplies.
//!
//! The inputs `a`, `b` and `c` of a *triple* of pixels are packed in two words, `a + (b << 11)` and
//! `b + (c << 11)`. Their two accumulators give all three sums exactly if each sum fits in 21 bits.
//! A filter whose sum may not fit is split into *segments* that do.
//!
//! A *tile* is one triple or two. Its packed inputs are the panel, in the scratch. The outer items
//! of a part are pixels, and the inner items are blocks of filters.

mod filters;
mod im2col;
mod tile;
mod windows;

use std::rc::Rc;

use super::emitter::{Relation, Test, Width, ZERO};
use super::frame::{Frame, Var};
use super::gemm::{Block, Gemm};
use super::parts::{Edge, Images, Items, Level, Parts, budget};
use super::requantize::Scale;
use super::{append_words, has_small_offsets};
use crate::codegen::{Candidate, Convolution, Kernel, Layer, Request, Slot};
use im2col::{Im2col, Im2colVars};
use tile::{Tile, TileVars};

/// How far the second input of a packed word is shifted.
const PACK_SHIFT: u32 = 11;
/// The bytes of a triple in the panel, for each weight of a filter.
const TRIPLE_BYTES: usize = 8;
/// Longer filters keep the library's kernel. Their panel would be larger than any core's RAM.
const MAX_DEPTH: usize = 1 << 15;

/// What does not depend on the tile.
struct Plan<'a> {
    layer: &'a Convolution,
    scales: Vec<Scale>,
    im2col: Im2col,
    /// The filters that are computed. The others have constant outputs.
    filters: Vec<usize>,
    /// For each of those, its weight for each input that is packed.
    weights: Vec<Vec<i16>>,
    steps: usize,
    segment_steps: usize,
    /// How the constant outputs are copied.
    fill_width: Width,
}

struct Vars {
    tile: TileVars,
    im2col: Im2colVars,
    pixels_left: Var,
    first_block: Var,
    /// A whole pixel of constant outputs.
    constants: Var,
}

pub fn candidates<'a, G: Gemm>(request: &Request<'a>) -> Vec<Candidate<'a>> {
    let Some(plan) = Plan::new(request).map(Rc::new) else { return Vec::new() };
    let candidate = |(pixels, name): (usize, _)| {
        let (plan, all) = (Rc::clone(&plan), plan.im2col.pixels());
        let block = Block::new::<G>(2 * pixels / 3, Width::Byte, plan.steps);
        let blocks = plan.filters.len().div_ceil(block.filters);
        let cycles = |pixels: usize| plan.tile_cycles::<G>(block, pixels);
        let [gather, per_block] = cycles(pixels);
        let outer = Items { len: all, tile: pixels, cycles: gather };
        let inner = Items { len: blocks, tile: 1, cycles: per_block };
        let images = Images::of(&plan.im2col.shape);
        let worst_case = plan.worst_case::<G>(per_block / (pixels * block.filters) as f64);
        let parts = Parts::new(images, outer, inner, budget(request, worst_case));
        (parts.is_within_budget || pixels == 3).then_some(())?;

        let (mut per_image, mut instructions) = (0.0, 90 + plan.im2col.instructions());
        for (pixels, count) in plan.tiles(pixels) {
            let [gather, per_block] = cycles(pixels);
            per_image += count as f64 * (gather + blocks as f64 * per_block);
            instructions += block.instructions() + 20 * pixels * block.filters;
        }
        Some(Candidate {
            name,
            cycles: parts.cycles::<G>(per_image, 30),
            constant_bytes: (120 + blocks * block.filters * (plan.steps + 4 + G::RECORD_BYTES))
                as u32,
            code_bytes: G::code_bytes(instructions),
            scratch_bytes: (plan.panel_bytes(pixels.min(all)) + plan.im2col.staging_bytes()) as u32,
            // A tile's windows are all read before any of its outputs is written.
            lead: Some(plan.layer.shape.lead(0) as u32),
            generate: Box::new(move || plan.generate::<G>(block, pixels, parts)),
        })
    };
    [(3, "conv_packed_3_i8"), (6, "conv_packed_6_i8")].into_iter().filter_map(candidate).collect()
}

impl<'a> Plan<'a> {
    fn new(request: &Request<'a>) -> Option<Self> {
        let Layer::Convolution(layer) = request.layer else { return None };
        let shape = &layer.shape;
        (shape.groups == 1 && shape.depth() <= MAX_DEPTH && has_small_offsets(shape))
            .then_some(())?;
        let scales = Scale::of_layer(layer, 0)?;
        let filters = filters::computed_filters(layer, &scales);
        let channels = filters::used_channels(layer, &filters);
        let packed = |&filter: &usize| match (&channels, layer.filter(filter)) {
            (Some(channels), all) => channels.iter().map(|&at| all[at as usize].into()).collect(),
            (None, all) => all.iter().map(|&weight| weight.into()).collect(),
        };
        let weights: Vec<_> = filters.iter().map(packed).collect();
        let im2col = Im2col::new(shape, channels, request.input_align);
        let steps = Block::steps(im2col.depth());
        let segment_steps = filters::segment_steps(&weights, Block::unroll(steps));
        let fill_width = Width::for_runs(shape.output_channels, request.output_align);
        Some(Self { layer, scales, im2col, filters, weights, steps, segment_steps, fill_width })
    }

    fn has_constant_filters(&self) -> bool {
        self.filters.len() < self.scales.len()
    }

    /// The slowest part stages every window, and has no output at the floor of a ReLU. It then
    /// requantises in at most three times the usual cycles. `per_output` is all that an output costs.
    fn worst_case<G: Gemm>(&self, per_output: f64) -> f64 {
        let requantizing = G::cycles(self.layer.shape.quantization) / per_output;
        1.15 + 2.0 * requantizing + 2.0 / self.filters.len() as f64
    }

    fn panel_bytes(&self, pixels: usize) -> usize {
        self.steps * pixels.div_ceil(3) * TRIPLE_BYTES
    }

    /// The size and the number of the full tiles of an image, and of the tile that is left over.
    fn tiles(&self, pixels: usize) -> impl Iterator<Item = (usize, usize)> {
        let all = self.im2col.pixels();
        [(pixels, all / pixels), (all % pixels, 1)].into_iter().filter(|(len, n)| len * n > 0)
    }

    /// The cycles to prepare a tile, and to compute one block of it.
    fn tile_cycles<G: Gemm>(&self, block: Block, pixels: usize) -> [f64; 2] {
        let (access, triples) = (G::ACCESS_CYCLES, pixels.div_ceil(3));
        let fill = match self.has_constant_filters() {
            true => 7 * pixels * (self.scales.len() / self.fill_width as usize),
            false => 0,
        };
        let gather = triples as f64 * self.im2col.triple_cycles(access) + fill as f64;
        let segments = self.steps.div_ceil(self.segment_steps);
        let unpack = if segments > 1 { segments as f64 * (5.0 + 2.0 * access) } else { 2.0 };
        let output = G::cycles(self.layer.shape.quantization) + 2.0 * access + unpack;
        let filter = pixels as f64 * output + 9.0 * access;
        let multiply = G::multiply_cycles(Block { words: 2 * triples, ..block }, self.steps);
        [gather + 15.0 * access, multiply + block.filters as f64 * filter + 6.0 * access]
    }

    /// For each block: its weights, then each filter's channel and record. The last filter repeats
    /// to fill the last block.
    fn blocks<G: Gemm>(&self, block: Block, records: &[Vec<i32>]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for first in (0..self.filters.len()).step_by(block.filters) {
            let members = (first..first + block.filters).map(|at| at.min(self.filters.len() - 1));
            let weights: Vec<_> = members.clone().map(|at| &self.weights[at][..]).collect();
            block.append_weights::<G>(&mut bytes, &weights);
            for at in members {
                append_words(&mut bytes, &[self.filters[at] as i32]);
                append_words(&mut bytes, &records[at]);
            }
        }
        bytes
    }

    fn generate<G: Gemm>(&self, block: Block, pixels: usize, parts: Parts) -> Kernel {
        let (of, channels) = (self.layer.shape.quantization, self.scales.len());
        let scales: Vec<_> = self.filters.iter().map(|&filter| self.scales[filter]).collect();
        let (form, records) = G::fastest_form(&scales, of);
        let mut weights = self.blocks::<G>(block, &records);
        let constants = weights.len();
        if self.has_constant_filters() {
            let outputs = self.scales.iter().map(|scale| scale.constant_output(of).unwrap_or(0));
            weights.extend(outputs.map(|output| output as u8));
            weights.resize(weights.len().next_multiple_of(2), 0);
        }
        let channel_list = weights.len();
        weights.extend(self.im2col.channels.iter().flatten().flat_map(|at| at.to_le_bytes()));

        let mut frame = Frame::new(parts);
        let (sums, saved_pointer) = (frame.locals(6 * block.filters), frame.locals(1));
        let locals = frame.locals(Im2colVars::LOCALS);
        let block_bytes = constants / parts.split(Level::Inner).len;
        let staging = self.panel_bytes(pixels.min(self.im2col.pixels()));
        let vars = Vars {
            tile: TileVars {
                sums,
                saved_pointer,
                blocks: frame.item_pointer(Slot::Weights, Edge::Start(Level::Inner), block_bytes),
                blocks_end: frame.item_pointer(Slot::Weights, Edge::End(Level::Inner), block_bytes),
                panel: frame.pointer(Slot::Scratch, 0),
                panel_ends: [3, 6].map(|n| frame.pointer(Slot::Scratch, self.panel_bytes(n))),
                segment_bytes: [1, 2].map(|n| frame.value(self.segment_steps * n * TRIPLE_BYTES)),
                output: frame.item_pointer(Slot::Output, Edge::Start(Level::Outer), channels),
                channels: frame.value(channels),
            },
            pixels_left: frame.item_count(Level::Outer),
            first_block: frame.edge(Edge::Start(Level::Inner), 1),
            constants: frame.pointer(Slot::Weights, constants),
            im2col: Im2colVars::new(&self.im2col, &mut frame, locals, staging, channel_list),
        };

        frame.kernel(weights, |e: &mut G| {
            let [left, ..] = G::REGISTERS;
            e.begin(form);
            if parts.is_split(Level::Outer) {
                vars.im2col.seek(e);
            }
            for (pixels, _) in self.tiles(pixels) {
                let block = Block { words: 2 * pixels.div_ceil(3), ..block };
                let is_segmented = self.segment_steps < self.steps;
                let tile = Tile::<G> { vars: vars.tile, form, block, pixels, is_segmented };
                e.asm().comment(format_args!("tiles of {pixels} pixels"));
                e.count_down(vars.pixels_left, pixels, left, |e| {
                    if parts.is_split(Level::Inner) {
                        // The later parts of a tile find its panel in the scratch.
                        e.get(left, vars.first_block);
                        e.when(Test(left, Relation::Equal, ZERO), |e| {
                            self.gather(e, &vars, pixels)
                        });
                    } else {
                        self.gather(e, &vars, pixels);
                    }
                    e.call(tile.routine());
                });
            }
        })
    }

    /// Packs the panel of a tile, and writes its constant outputs.
    fn gather<G: Gemm>(&self, e: &mut G, vars: &Vars, pixels: usize) {
        let ([panel, output, end, constants, channels, a, b, _], triples) =
            (G::REGISTERS, pixels.div_ceil(3));
        for triple in 0..triples {
            e.get(panel, vars.tile.panel);
            e.bump(panel, (triple * TRIPLE_BYTES) as i32);
            e.call(self.im2col.routine::<G>(&vars.im2col, triples * TRIPLE_BYTES));
        }
        if self.has_constant_filters() {
            e.get(output, vars.tile.output);
            e.get(channels, vars.tile.channels);
            e.get(constants, vars.constants);
            e.set(end, pixels as i32);
            e.mul(end, channels);
            e.add(end, end, output);
            e.repeat(|e| {
                e.copy_bytes(self.fill_width, output, constants, channels, [a, b]);
                e.add(output, output, channels);
                Test(output, Relation::NotEqual, end)
            });
        }
    }
}
