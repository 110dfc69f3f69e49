//! Runs a graph on the host with the reference kernels, for passes that need values.

use goldcrest_kernels::isa::Isa;
use goldcrest_plan::error::{Fault, RunError, Site};
use goldcrest_plan::operator::KernelId;
use goldcrest_plan::ops::basic::{Basic, Tap};
use goldcrest_plan::ops::compiled::ALL_AND_CELL;
use goldcrest_plan::plan::{self, END, Entry, Flow, Header, Info, Io, Memory, Port, Step};

use crate::emit::{self, KernelIds};
use crate::graph::Graph;
use crate::program::Operation;
use crate::{AlignedBytes, Options, Problems, Settings};

/// Gets each output of each operator that has bytes, if the settings are `layer_by_layer`. It may
/// overwrite the bytes of one that is neither a constant nor a variable.
pub type Observer<'a> = &'a mut dyn FnMut(Site, &Tap, &mut [u8]);

/// The first subgraph of a graph, ready to run.
pub struct Evaluator {
    /// A run that takes more steps fails.
    pub step_limit: u64,
    /// The outputs of operators that an [`Observer`] does not get, because they have no elements.
    pub empty_results: Vec<(Site, Tap)>,
    image: AlignedBytes,
    header: Header,
    entry: Entry,
    /// Allocated by the first run, so that a caller can look at the sizes first.
    state_and_scratch: Option<[AlignedBytes; 2]>,
}

impl Evaluator {
    /// Lowers the graph as it is, with no pass.
    pub fn new(graph: &Graph) -> Result<Self, Problems> {
        Self::with_settings(graph, Settings::DEFAULT)
    }

    /// As [`new`](Self::new), for the first entry that `settings` give. Their core is ignored.
    pub fn with_settings(graph: &Graph, settings: Settings) -> Result<Self, Problems> {
        let settings = Settings { isa: Isa::Portable, ..settings };
        let options = Options { settings, operators: ALL_AND_CELL, ..Options::default() };
        let program = crate::load(&graph.write(), &options)?.program;
        let image = emit::image(&program, KernelIds::ByRow).bytes;
        let header = *plan::record(&image, 0).expect("a plan starts with a header");
        let entry = *plan::record(&image, Entry::offset(0)).expect("a plan has an entry");
        let empty_results = (program.entries[0].steps.iter())
            .filter_map(|step| match step.operation {
                Operation::Tap(tap) if tap.info.shape.contains(&0) => Some((step.site, tap)),
                _ => None,
            })
            .collect();
        Ok(Self {
            step_limit: u64::MAX,
            empty_results,
            image,
            header,
            entry,
            state_and_scratch: None,
        })
    }

    /// The memory that a run needs besides the state.
    pub fn scratch_bytes(&self) -> u32 {
        self.header.scratch_bytes
    }

    /// The type, shape and quantisation of each input.
    pub fn input_info(&self) -> Vec<Info> {
        self.ports().0.iter().map(|port| port.info).collect()
    }

    /// The type, shape and quantisation of each output.
    pub fn output_info(&self) -> Vec<Info> {
        self.ports().1.iter().map(|port| port.info).collect()
    }

    /// Runs the graph on the bytes of each input, and returns the bytes of each output. State
    /// carries on from the run before.
    ///
    /// # Panics
    /// If the inputs do not have the graph's sizes.
    pub fn run(&mut self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>, RunError> {
        self.run_observed(inputs, &mut |_, _, _| {})
    }

    /// As [`run`](Self::run), with an observer.
    pub fn run_observed(
        &mut self,
        inputs: &[&[u8]],
        observer: Observer,
    ) -> Result<Vec<Vec<u8>>, RunError> {
        let sizes = [self.header.state_bytes, self.header.scratch_bytes];
        let [mut state, mut scratch] = (self.state_and_scratch.take())
            .unwrap_or_else(|| sizes.map(|len| AlignedBytes::zeroed(len as usize)));
        let (image, (input_ports, output_ports)) = (&self.image[..], self.ports());
        assert_eq!(inputs.len(), input_ports.len(), "the number of inputs");
        for (port, bytes) in input_ports.iter().zip(inputs) {
            let is_state = port.data.space() == plan::Space::State;
            let space = if is_state { &mut state } else { &mut scratch };
            space[port.data.range()].copy_from_slice(bytes);
        }

        let mut memory =
            Memory { model: image, plan: image, state: &mut state, scratch: &mut scratch };
        let outputs =
            run_steps(&mut memory, self.entry.start, self.step_limit, observer).map(|()| {
                let bytes = |port: &Port| memory.bytes(port.data).unwrap_or_default().to_vec();
                output_ports.iter().map(bytes).collect()
            });
        self.state_and_scratch = Some([state, scratch]);
        outputs
    }

    /// Returns the state to how it was at first.
    pub fn reset(&mut self) {
        self.state_and_scratch = None;
    }

    fn ports(&self) -> (&[Port], &[Port]) {
        let Entry { ports, inputs, outputs, .. } = self.entry;
        let ports = plan::records(&self.image, ports, (inputs + outputs) as usize);
        ports.expect("an entry's ports are in its plan").split_at(inputs as usize)
    }
}

fn run_steps(
    memory: &mut Memory,
    start: u32,
    limit: u64,
    observer: Observer,
) -> Result<(), RunError> {
    let (mut at, mut progress, mut steps) = (start, 0, 0);
    while at != END {
        let step = Step::read(memory.plan, at).expect("a step is in its plan");
        let (id, site) = (KernelId(step.header.kernel), step.header.site());
        steps += 1;
        if steps > limit {
            return Err(RunError::new(site, Fault::Invalid("the run does not seem to end")));
        }
        if id == Basic::Tap.id() && step.inputs[0].len > 0 {
            let (tap, data) = (bytemuck::pod_read_unaligned(step.params), step.inputs[0]);
            match data.space() {
                plan::Space::Scratch => observer(site, &tap, &mut memory.scratch[data.range()]),
                _ => observer(site, &tap, &mut memory.bytes(data).unwrap_or_default().to_vec()),
            }
        }
        let kernel = id.find(ALL_AND_CELL).ok_or(Fault::BrokenPlan);
        let flow = kernel.and_then(|kernel| Io::run(kernel.run, &step, memory, progress, false));
        (at, progress) = match flow.map_err(|fault| RunError::new(site, fault))? {
            Flow::Next => (step.header.next, 0),
            Flow::Again(progress) => (at, progress),
            Flow::Jump(target) => (target, 0),
            Flow::Stop => (END, 0),
        };
    }
    Ok(())
}
