//! Splits a layer into the calls of its function.
//!
//! A kernel is three nested loops: over images, over *outer* items such as pixels, and over *inner*
//! items such as filters. A part is one image, or a range of its outer items, or a range of the
//! inner items of one outer tile. A function finds its ranges from the number of its part alone,
//! since the arena may move between two calls.

use goldcrest_kernels::int8::WindowLayer;

use super::emitter::Emitter;
use crate::codegen::Request;

/// The estimated cycles that a part may have. Estimates are for typical inputs, and the kernel's
/// slowest input takes `worst_case` times as long.
pub fn budget(request: &Request, worst_case: f64) -> f64 {
    request.max_part_cycles.map_or(f64::MAX, |cycles| cycles as f64 / worst_case)
}

/// The items of one loop.
#[derive(Clone, Copy)]
pub struct Items {
    pub len: usize,
    /// How many the kernel takes at once.
    pub tile: usize,
    /// The cycles of one tile, without the loops inside it.
    pub cycles: f64,
}

impl Items {
    /// For a kernel that has no such loop.
    pub const NONE: Self = Self { len: 1, tile: 1, cycles: 0.0 };

    fn tiles(self) -> usize {
        self.len.div_ceil(self.tile)
    }

    /// The fewest even ranges that have at most `most` tiles, and at least one.
    fn split(self, most: f64) -> Split {
        let count = self.tiles().div_ceil((most as usize).max(1));
        Split { len: self.len, per_part: self.tiles().div_ceil(count) * self.tile }
    }
}

/// A loop, in ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    pub len: usize,
    pub per_part: usize,
}

impl Split {
    pub fn count(self) -> usize {
        self.len.div_ceil(self.per_part)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Outer,
    Inner,
}

/// The index of a part's first item, or of the item after its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Start(Level),
    End(Level),
}

/// The images of a batch, and the bytes that each has in the input and in the output.
#[derive(Clone, Copy)]
pub struct Images {
    pub count: usize,
    pub input_bytes: usize,
    pub output_bytes: usize,
}

impl Images {
    pub const ONE: Self = Self { count: 1, input_bytes: 0, output_bytes: 0 };

    pub fn of(shape: &WindowLayer) -> Self {
        let count = shape.window.batches as usize;
        let (input_bytes, output_bytes) = (shape.input_len() / count, shape.output_len() / count);
        Self { count, input_bytes, output_bytes }
    }
}

#[derive(Clone, Copy)]
pub struct Parts {
    pub images: Images,
    /// If not, the smallest part is too long.
    pub is_within_budget: bool,
    /// If the inner loop is split: the cycles of its first range, which also pays for the outer tile.
    pub longest: Option<u64>,
    splits: [Split; 2],
}

impl Parts {
    /// No part takes more than its [`budget`], unless one inner tile does.
    pub fn new(images: Images, outer: Items, inner: Items, budget: f64) -> Self {
        let outer_cycles = outer.cycles + inner.tiles() as f64 * inner.cycles;
        // The first range of inner items also pays for the outer tile.
        let inner_tiles =
            if outer_cycles > budget { (budget - outer.cycles) / inner.cycles } else { f64::MAX };
        let splits = [outer.split(budget / outer_cycles), inner.split(inner_tiles)];
        let first_range = outer.cycles + (splits[1].per_part / inner.tile) as f64 * inner.cycles;
        let longest = (splits[1].count() > 1).then_some(first_range as u64);
        Self { images, is_within_budget: inner_tiles >= 1.0, longest, splits }
    }

    pub fn split(&self, level: Level) -> Split {
        self.splits[level as usize]
    }

    pub fn is_split(&self, level: Level) -> bool {
        self.split(level).count() > 1
    }

    pub fn count(&self) -> usize {
        self.images.count * self.splits[0].count() * self.splits[1].count()
    }

    /// The cycles of the layer, for a function with this many variables to set up in each call.
    pub fn cycles<E: Emitter>(&self, per_image: f64, variables: usize) -> u64 {
        let splits = self.splits.iter().filter(|split| split.count() > 1).count();
        let call = 50 + 110 * splits + variables * (5 + 2 * E::ACCESS_CYCLES as usize);
        (self.images.count as f64 * per_image) as u64 + (self.count() * call) as u64
    }
}

#[test]
fn the_inner_loop_is_split_only_when_one_outer_tile_is_too_long() {
    let outer = Items { len: 100, tile: 6, cycles: 1000.0 };
    let inner = Items { len: 10, tile: 4, cycles: 3000.0 };
    let per_part = |limit| Parts::new(Images::ONE, outer, inner, limit).splits.map(|s| s.per_part);
    assert_eq!(per_part(f64::MAX), [102, 12]);
    assert_eq!(per_part(32_000.0), [18, 12]);
    assert_eq!(per_part(10_000.0), [6, 12]);
    assert_eq!(per_part(9_500.0), [6, 8]);
    assert_eq!(per_part(0.0), [6, 4]);
    let fits = |limit| Parts::new(Images::ONE, outer, inner, limit).is_within_budget;
    assert_eq!([4000.0, 3999.0].map(fits), [true, false]);
    let longest = |limit| Parts::new(Images::ONE, outer, inner, limit).longest;
    assert_eq!([10_000.0, 9_500.0, 0.0].map(longest), [None, Some(7000), Some(4000)]);
}
