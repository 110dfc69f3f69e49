//! The options and the data of a [comparison](crate::compare). The last bytes of a model's file
//! choose them, so the file alone is enough to repeat a failure.

use std::num::NonZeroU32;

use goldcrest_compiler::{Isa, Optimize, Options, Settings};

/// How many bytes at the end of a file make a [`Variant`].
pub const TRAILER_BYTES: usize = 12;
/// Which of them is the hop. A value above [`LONGEST_HOP`] means none, as zero does.
pub(crate) const HOP_BYTE: usize = 0;
const LONGEST_HOP: u8 = 32;

/// One way to load, compile and run a model.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    /// How to compile it, for the host.
    pub options: Options<'static>,
    /// Whether to compile it. That takes much longer than loading it.
    pub compiles: bool,
    /// Whether to run it with `step()`, and not with `run()`.
    pub steps: bool,
    /// Whether the compiled model takes over the loaded one's saved state after the first run.
    pub restores: bool,
    /// The bound on a step of the loaded model.
    pub max_step_macs: Option<u32>,
    /// The core to generate kernels for.
    pub core: Isa,
    /// The number of runs.
    pub runs: usize,
    /// The seed of the inputs.
    pub seed: u64,
}

impl Variant {
    /// The variant that `file` ends with.
    pub fn of(file: &[u8]) -> Self {
        let [hop, flags, goal, rows, cycles, macs, core, runs, seed @ ..] =
            file.last_chunk::<TRAILER_BYTES>().copied().unwrap_or_default();
        let flag = |bit: u8| flags >> bit & 1 == 1;
        let hop = NonZeroU32::new(hop.into()).filter(|_| hop <= LONGEST_HOP);
        let options = Options {
            settings: Settings { keep_inputs: flag(0) && flag(1), ..Settings::DEFAULT },
            optimize: Optimize::ALL[usize::from(goal) % Optimize::ALL.len()],
            row_by_row: [None, None, Some(true), Some(false)][usize::from(rows) % 4],
            max_step_cycles: (cycles % 2 == 1).then(|| 50 << (cycles / 2 % 12)),
            hop,
            operators: goldcrest_jobs::OPERATORS,
        };
        Self {
            options,
            compiles: flag(2),
            steps: flag(3),
            restores: flag(4) && hop.is_none(),
            max_step_macs: (macs % 2 == 1).then(|| 256 << (macs / 2 % 6)),
            core: Isa::ALL[usize::from(core) % Isa::ALL.len()],
            // A sliding window needs more runs to fill.
            runs: 1 + usize::from(runs) % if hop.is_some() { 12 } else { 3 },
            seed: u32::from_le_bytes(seed).into(),
        }
    }

    /// How to compile it for a core.
    pub fn options_for(&self, isa: Isa) -> Options<'static> {
        Options { settings: Settings { isa, ..self.options.settings }, ..self.options }
    }
}
