//! Estimates a compiled model's cycles, code and RAM, as `cargo xtask bench` would measure them.
//!
//! A generated kernel brings its own cycles. A library kernel's are a linear function of the sizes
//! of its step, with coefficients that `cargo xtask costs --fit` has measured.
//!
//! | File | Job |
//! |---|---|
//! | `work` | the sizes of a step that its time depends on |
//! | `table`, `data/` | what each library kernel costs on each core |
//! | `loops` | how often each step runs |

mod loops;
mod table;
mod work;

use std::collections::{BTreeMap, BTreeSet};

use goldcrest_kernels::isa::Isa;
use goldcrest_plan::error::Site;

pub use loops::{Counts, counts};
pub use table::{KernelCost, RunLoop, Table};
pub use work::{TERMS, Work};

use crate::codegen;
use crate::emit::{self, KernelIds};
use crate::program::{Entry, Operation, Program, Step};

/// A step may be this many percent over its bound, since both are estimates, before it is reported.
const BOUND_SLACK_PERCENT: u64 = 10;
/// The flash of an entry in a firmware's list of library kernels, besides the name.
const KERNEL_ENTRY_BYTES: usize = 12;
/// The same for the list of the generated kernels' names.
const NAME_ENTRY_BYTES: usize = 8;

/// What a compiled model costs. docs/meter.md defines the figures.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// A run of each entry.
    pub runs: Vec<Run>,
    /// The kernels and the run loop.
    pub code_bytes: u64,
    /// The plan and the weights. This is exact.
    pub model_bytes: u64,
    /// The deepest stack.
    pub stack_bytes: u64,
    /// The state, the scratch and the stack.
    pub ram_bytes: u64,
    /// The library kernels whose cycles are a guess, because no measurement has covered them.
    pub unmeasured: BTreeSet<&'static str>,
}

/// The time of one run.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// By subgraph and operator.
    pub operators: BTreeMap<(usize, usize), Time>,
    /// All of them together.
    pub total: Time,
    /// Whether it has a loop or a branch. Those are followed for inputs that are all zeros.
    pub has_jumps: bool,
    /// Whether a loop did not end, so that the time is only a lower bound.
    pub is_endless: bool,
}

/// The time of some steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    /// In a call of `run()`.
    pub cycles: u64,
    /// The longest call of `step()`.
    pub longest_step: u64,
}

impl Time {
    fn add(&mut self, step: Self, count: u64) {
        self.cycles = self.cycles.saturating_add(step.cycles.saturating_mul(count));
        self.longest_step = self.longest_step.max(step.longest_step * count.min(1));
    }
}

/// Whether a core has estimates: it is a particular one, and its kernels have been measured.
pub fn has_estimates(isa: Isa) -> bool {
    isa != Isa::Portable && !Table::of(isa).kernels.is_empty()
}

/// Estimates what a program costs, if its core [has estimates](has_estimates).
pub fn estimate(program: &Program) -> Option<Estimate> {
    has_estimates(program.isa).then(|| Table::of(program.isa).estimate(program))
}

/// An operator with a step that is longer than the user allows.
#[derive(Clone, Copy, Debug)]
pub struct LongStep {
    /// The operator.
    pub site: Site,
    /// The kernel of that step.
    pub kernel: &'static str,
    /// About how long it takes.
    pub cycles: u64,
}

impl std::fmt::Display for LongStep {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} has a step of about {} cycles in `{}`", self.site, self.cycles, self.kernel)
    }
}

/// The operators that the compiler could not split into steps of `max_cycles`, the longest first.
pub fn long_steps(program: &Program, max_cycles: u64) -> Vec<LongStep> {
    let limit = max_cycles.saturating_add(max_cycles / 100 * BOUND_SLACK_PERCENT);
    let (table, mut seen) = (Table::of(program.isa), BTreeSet::new());
    let long = leaves(program).map(|step| LongStep {
        site: step.site,
        kernel: step.operation.name(),
        cycles: table.time(step).longest_step,
    });
    let mut long: Vec<_> = long.filter(|step| step.cycles > limit).collect();
    long.sort_by_key(|step| std::cmp::Reverse(step.cycles));
    long.retain(|step| seen.insert((step.site.subgraph(), step.site.index())));
    long
}

fn leaves(program: &Program) -> impl Iterator<Item = &Step> {
    program.entries.iter().flat_map(|entry| &entry.steps).flat_map(Step::leaves)
}

impl Table {
    /// As [`estimate`], with this table.
    pub fn estimate(&self, program: &Program) -> Estimate {
        let image = emit::image(program, KernelIds::Listed);
        let (mut library, mut stack_bytes) = (BTreeSet::new(), self.run_loop.least_stack_bytes);
        for step in leaves(program) {
            let own = match &step.operation {
                Operation::Label(_) => 0,
                Operation::Copy => self.copy().stack_bytes,
                Operation::Generated(call) => self.copy().stack_bytes + call.code.stack_bytes(),
                operation => {
                    library.insert(operation.name());
                    self.kernel(operation.name()).stack_bytes
                }
            };
            stack_bytes = stack_bytes.max(own.saturating_add_signed(self.run_loop.stack_bytes));
        }

        let names = library.iter().map(|name| KERNEL_ENTRY_BYTES + name.len());
        let names = names.chain(image.generated_names.iter().map(|n| NAME_ENTRY_BYTES + n.len()));
        let generated =
            image.code.as_deref().map_or(0, |text| codegen::code_bytes(program.isa, text));
        let arena = u64::from(program.state_bytes) + u64::from(program.scratch_bytes());
        Estimate {
            runs: program.entries.iter().map(|entry| self.run(entry)).collect(),
            code_bytes: u64::from(self.code_bytes(&library, image.forms) + generated)
                + names.sum::<usize>() as u64,
            model_bytes: image.bytes.len() as u64,
            stack_bytes: stack_bytes.into(),
            ram_bytes: arena + u64::from(stack_bytes),
            unmeasured: library.into_iter().filter(|name| self.kernel(name).samples == 0).collect(),
        }
    }

    fn run(&self, entry: &Entry) -> Run {
        let Counts { steps, has_jumps, is_endless } = counts(entry);
        let mut run = Run { has_jumps, is_endless, ..Run::default() };
        let works = Work::of_each(steps.iter().map(|(step, _)| *step));
        for (&(step, count), work) in steps.iter().zip(works) {
            let (site, time) =
                ((step.site.subgraph(), step.site.index()), self.time_of(step, work));
            run.operators.entry(site).or_default().add(time, count);
            run.total.add(time, count);
        }
        run
    }

    /// The time of a step that is not a loop over bands, if none of its inputs is zero.
    pub fn time(&self, step: &Step) -> Time {
        self.time_of(step, Work::of(step))
    }

    fn time_of(&self, step: &Step, work: Work) -> Time {
        let (fixed, rest, longest_share) = match &step.operation {
            Operation::Label(_) => return Time::default(),
            // The run loop does as much for generated code as for a copy.
            Operation::Generated(call) => {
                let longest_share = call.longest_part as f64 / call.cycles.max(1) as f64;
                (self.copy().cycles[0], call.cycles as f64, longest_share)
            }
            operation => {
                let cycles = self.kernel(operation.name()).cycles;
                let terms =
                    cycles.iter().zip(work.terms()).map(|(each, count)| each * count as f64);
                (cycles[0], terms.skip(1).sum(), work.longest_share)
            }
        };
        Time { cycles: (fixed + rest) as u64, longest_step: (fixed + rest * longest_share) as u64 }
    }
}
