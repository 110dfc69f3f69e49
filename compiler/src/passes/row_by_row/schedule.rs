//! The order in which a chain of layers works through its rows.
//!
//! The last layer asks for a band of rows. Each layer before it keeps the rows that are still
//! wanted, moves them to the start of its buffer, and computes the rest. No row is computed twice.
//!
//! The bands that touch neither the top nor the bottom of an image are all alike, so they become
//! one band with many rounds. The schedule's length does not depend on the image's height.

use std::ops::Range;

use goldcrest_kernels::int8::WindowLayer;
use goldcrest_kernels::window::Window;
use goldcrest_plan::plan::parts;

/// A band of the last layer has at least this many pixels, to spread the cost of a step.
const BAND_PIXELS: u32 = 24;
/// A schedule with more actions is given up. Only a very tall window has one.
const MAX_ACTIONS: usize = 1024;

/// A layer of a chain.
pub(super) struct Stage {
    /// For an add, a window of one tap.
    layer: WindowLayer,
    is_add: bool,
    /// It is an add whose other input is the chain's input.
    pub adds_input: bool,
}

/// Some rows of a buffer.
#[derive(Clone, PartialEq)]
pub(super) struct Rows {
    /// Their bytes in the first round.
    pub bytes: Range<u32>,
    /// How far they move in each round.
    pub stride: u32,
}

/// One step of a band.
#[derive(Clone, PartialEq)]
pub(super) enum Action {
    /// Moves rows within a stage's output. The two ranges do not overlap.
    Move { stage: usize, from: Rows, to: Rows },
    /// Runs a stage as `layer`. `addend` is the other input of an add.
    Compute { stage: usize, layer: WindowLayer, input: Rows, addend: Option<Rows>, output: Rows },
}

pub(super) struct ScheduledBand {
    pub rounds: u32,
    pub actions: Vec<Action>,
}

pub(super) struct Schedule {
    stages: Vec<Stage>,
    pub bands: Vec<ScheduledBand>,
    /// The size of the buffer after each stage but the last.
    pub held_bytes: Vec<u32>,
    /// The rows that each of those buffers holds now.
    held_rows: Vec<Range<u32>>,
    /// For each stage, how many rows its output advances from one band to the next.
    advances: Vec<u32>,
    /// The actions of the band that is being scheduled.
    actions: Vec<Action>,
    /// How many more bands like that one fit above the bottom of every image.
    rounds_left: u32,
}

impl Stage {
    pub fn window(layer: WindowLayer) -> Self {
        Self { layer, is_add: false, adds_input: false }
    }

    pub fn add(before: &Self, adds_input: bool) -> Self {
        let WindowLayer { window, output_channels, .. } = before.layer;
        let [rows, columns] =
            [window.rows, window.columns].map(|axis| Window::points(axis.output).columns);
        let window = Window { rows, columns, ..window };
        let layer = WindowLayer { window, input_channels: output_channels, ..before.layer };
        Self { layer, is_add: true, adds_input }
    }

    fn input_row_bytes(&self) -> u32 {
        self.layer.window.columns.input * self.layer.input_channels
    }

    fn output_row_bytes(&self) -> u32 {
        self.layer.window.columns.output * self.layer.output_channels
    }
}

impl Rows {
    /// Rows of a buffer that holds those from `first_held` on. They do not move.
    fn held(rows: &Range<u32>, first_held: u32, row_bytes: u32) -> Self {
        let bytes = (rows.start - first_held) * row_bytes..(rows.end - first_held) * row_bytes;
        Self { bytes, stride: 0 }
    }

    /// Rows of a whole image, which move by `advance` rows.
    fn whole(rows: &Range<u32>, advance: u32, row_bytes: u32) -> Self {
        Self { stride: advance.saturating_mul(row_bytes), ..Self::held(rows, 0, row_bytes) }
    }

    fn in_round(&self, round: u32) -> Self {
        let shift = |at: u32| at.saturating_add(round.saturating_mul(self.stride));
        Self { bytes: shift(self.bytes.start)..shift(self.bytes.end), stride: self.stride }
    }
}

impl Action {
    fn in_round(&self, round: u32) -> Self {
        let mut action = self.clone();
        if let Self::Compute { input, addend, output, .. } = &mut action {
            [input, output].into_iter().chain(addend).for_each(|rows| *rows = rows.in_round(round));
        }
        action
    }
}

impl Schedule {
    /// `None` unless the stages are of one image each, and each one's output is the next one's input.
    pub fn new(stages: Vec<Stage>) -> Option<Self> {
        let fits = stages.iter().zip(&stages[1..]).all(|(before, after)| {
            before.output_row_bytes() == after.input_row_bytes()
                && before.layer.window.rows.output == after.layer.window.rows.input
        });
        (fits && stages.iter().all(|stage| stage.layer.window.batches == 1)).then_some(())?;

        let last = stages.len() - 1;
        let Window { rows, columns, .. } = stages[last].layer.window;
        let height = BAND_PIXELS.div_ceil(columns.output.max(1));
        let mut advances = vec![height; stages.len()];
        for stage in (0..last).rev() {
            let stride = stages[stage + 1].layer.window.rows.stride;
            advances[stage] = advances[stage + 1].saturating_mul(stride.into());
        }
        let mut schedule = Self {
            stages,
            bands: Vec::new(),
            held_bytes: vec![0; last],
            held_rows: vec![0..0; last],
            advances,
            actions: Vec::new(),
            rounds_left: 0,
        };
        let mut top = 0;
        while top < rows.output {
            schedule.rounds_left = u32::MAX;
            schedule.compute(last, top..(top + height).min(rows.output))?;
            top += height * schedule.finish_band()?;
        }
        Some(schedule)
    }

    /// Adds the actions so far as a band. Returns the number of rounds that are now done.
    fn finish_band(&mut self) -> Option<u32> {
        let actions = std::mem::take(&mut self.actions);
        let before = self.bands.last_mut().filter(|before| {
            before.actions.iter().map(|action| action.in_round(before.rounds)).eq(actions.clone())
        });
        let Some(before) = before else {
            self.bands.push(ScheduledBand { rounds: 1, actions });
            let total: usize = self.bands.iter().map(|band| band.actions.len()).sum();
            return (total <= MAX_ACTIONS).then_some(1);
        };
        // Two bands in a row are alike only below the padding at the top. The rest are then alike
        // too, until one reaches the bottom.
        before.rounds += 1 + self.rounds_left;
        for (rows, advance) in self.held_rows.iter_mut().zip(&self.advances) {
            let shift = self.rounds_left * advance;
            *rows = rows.start + shift..rows.end + shift;
        }
        Some(1 + self.rounds_left)
    }

    fn compute(&mut self, stage: usize, outputs: Range<u32>) -> Option<()> {
        let (inputs, rows) = parts::band(&self.stages[stage].layer.window.rows, &outputs);
        (!inputs.is_empty()).then_some(())?;
        let whole = self.stages[stage].layer.window.rows;
        let advance = self.advances[stage];
        let input_advance = advance.saturating_mul(whole.stride.into());
        // Every window that ends inside the input has an output row, so this bounds the output too.
        self.rounds_left = self.rounds_left.min((whole.input - inputs.end) / input_advance);

        let input_row_bytes = self.stages[stage].input_row_bytes();
        let input = match stage.checked_sub(1) {
            Some(before) => Rows::held(&inputs, self.hold(before, &inputs)?, input_row_bytes),
            None => Rows::whole(&inputs, input_advance, input_row_bytes),
        };
        let this = &self.stages[stage];
        let in_image = Rows::whole(&outputs, advance, this.output_row_bytes());
        let output = match self.held_rows.get(stage) {
            Some(held) => Rows::held(&outputs, held.start, this.output_row_bytes()),
            None => in_image.clone(),
        };
        let layer = WindowLayer { window: Window { rows, ..this.layer.window }, ..this.layer };
        let addend = this.is_add.then_some(in_image);
        self.actions.push(Action::Compute { stage, layer, input, addend, output });
        Some(())
    }

    /// Makes a stage's buffer hold these rows. Returns the first row that it holds.
    fn hold(&mut self, stage: usize, wanted: &Range<u32>) -> Option<u32> {
        let (old, row_bytes) =
            (self.held_rows[stage].clone(), self.stages[stage].output_row_bytes());
        if wanted.end <= old.end {
            return Some(old.start);
        }
        // The kept rows move in pieces, so that no copy overlaps itself.
        let dropped = wanted.start - old.start;
        if dropped > 0 {
            for top in (wanted.start..old.end).step_by(dropped as usize) {
                let kept = top..(top + dropped).min(old.end);
                let [from, to] =
                    [old.start, wanted.start].map(|at| Rows::held(&kept, at, row_bytes));
                self.actions.push(Action::Move { stage, from, to });
            }
        }
        self.held_rows[stage] = wanted.clone();
        self.held_bytes[stage] = self.held_bytes[stage].max(wanted.len() as u32 * row_bytes);
        self.compute(stage, wanted.start.max(old.end)..wanted.end)?;
        Some(wanted.start)
    }

    /// How far before the chain's input its output must start, so that no step writes over input
    /// that it or a later step reads.
    pub fn lead(&self) -> u32 {
        let (mut still_read, mut lead) = (u32::MAX, 0);
        for band in self.bands.iter().rev() {
            // Reads and writes move at constant speeds, so the worst round is near one of the ends.
            for round in (0..band.rounds.min(2)).chain(band.rounds.max(4) - 2..band.rounds).rev() {
                for action in band.actions.iter().rev().map(|action| action.in_round(round)) {
                    let Action::Compute { stage, input, addend, output, .. } = action else {
                        continue;
                    };
                    let addend = addend.filter(|_| self.stages[stage].adds_input);
                    if let Some(read) = if stage == 0 { Some(input) } else { addend } {
                        still_read = still_read.min(read.bytes.start);
                    }
                    if stage == self.stages.len() - 1 {
                        lead = lead.max(output.bytes.end.saturating_sub(still_read));
                    }
                }
            }
        }
        lead
    }
}
