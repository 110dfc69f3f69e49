//! Building and measuring the firmware of one model.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use goldcrest_arrays::{Array, integer_range};
use goldcrest_compiler::Optimize;
use serde::{Deserialize, Serialize};

use super::meter::{Cost, Counting, Flash, Symbol};
use super::subject::Subject;
use crate::boards::Board;
use crate::compiler_args::CompilerArgs;
use crate::conform::compare::{Tolerance, compare};
use crate::firmware::{Firmware, Program, Sizes};
use crate::jobs::{Outcome, Worker};
use crate::paths;

/// How a model gets into the firmware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// The device loads the .tflite.
    Loaded,
    /// As `Loaded`, with the reference kernels.
    Plain,
    /// The attribute compiles it when the firmware is built.
    BuildTime,
    /// As `BuildTime`, with `row_by_row`.
    RowByRow,
    /// As `BuildTime`, with `optimize = "speed"`.
    Speed,
    /// As `BuildTime`, with the flash wait states of an STM32F4.
    Stm32f4,
    /// As `BuildTime`, with those of an STM32L4.
    Stm32l4,
}

impl Way {
    pub fn feature(self) -> &'static str {
        match self {
            Self::Loaded => "bench-loaded",
            Self::Plain => "bench-plain",
            _ => "bench-build-time",
        }
    }

    fn compiler(self, given: CompilerArgs) -> CompilerArgs {
        match self {
            Self::RowByRow => CompilerArgs { row_by_row: true, ..given },
            Self::Speed => CompilerArgs::optimizing(Optimize::Speed),
            _ => given,
        }
    }

    fn input_bytes(self, subject: &Subject) -> Vec<u8> {
        match &subject.pushes {
            Some(pushes) if !matches!(self, Self::Loaded | Self::Plain) => pushes.concat().concat(),
            _ => subject.input_bytes(),
        }
    }

    fn counting(self, given: Counting) -> Counting {
        match self {
            Self::Stm32f4 => Counting { flash: Some(Flash::Stm32f4), ..given },
            Self::Stm32l4 => Counting { flash: Some(Flash::Stm32l4), ..given },
            _ => given,
        }
    }
}

/// The figures of one model. docs/meter.md defines them.
#[derive(Serialize)]
#[cfg_attr(test, derive(Default))]
pub struct Measurement {
    pub model: String,
    pub cycles: Option<u64>,
    pub instructions: u64,
    pub setup_instructions: u64,
    pub ram_bytes: u64,
    pub stack_bytes: u64,
    pub code_bytes: u64,
    pub model_bytes: u64,
    /// With `--max-step-cycles`.
    #[serde(flatten)]
    pub stepped: Option<Stepped>,
    pub command: Vec<String>,
    /// By subgraph and operator.
    #[serde(skip)]
    pub layers: BTreeMap<(usize, usize), Layer>,
    #[serde(skip)]
    pub symbols: Vec<Symbol>,
}

/// The last inference, when it is run by calls of `step()`.
#[derive(Serialize)]
pub struct Stepped {
    pub steps: usize,
    pub longest_step_cycles: u64,
    pub stepped_cycles: u64,
}

/// All the steps of one operator.
#[derive(Default)]
pub struct Layer {
    pub kernels: Vec<String>,
    pub cost: Cost,
}

/// A line that the firmware prints.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Report {
    Layer(usize, usize, String),
    Model(u64),
    Output(Vec<u8>),
    Stack(u64),
}

/// Measures models on one board.
pub struct Bench {
    pub board: &'static Board,
    counting: Counting,
    compiler: CompilerArgs,
    /// The firmware with no inference.
    empty: Sizes,
    /// What has been built, by name. Several ways can share a firmware.
    built: Mutex<HashMap<String, Firmware>>,
    /// Whether the firmware of an earlier command will do.
    keep_firmware: bool,
}

impl Bench {
    pub fn new(board: &'static Board, counting: Counting) -> Result<Self> {
        Self::keeping(board, counting, false)
    }

    /// With `keep_firmware`, it builds only the firmware that no earlier command has left.
    pub fn keeping(board: &'static Board, counting: Counting, keep_firmware: bool) -> Result<Self> {
        let empty =
            Firmware::keep_or_build(board, &Program::release("bench"), keep_firmware)?.sizes()?;
        Ok(Self {
            board,
            keep_firmware,
            counting,
            compiler: CompilerArgs::default(),
            empty,
            built: Mutex::default(),
        })
    }

    /// Sets the compiler's choices for the models that are measured at build time.
    pub fn compiling_with(self, compiler: CompilerArgs) -> Self {
        Self { compiler, ..self }
    }

    pub fn measure(&self, subject: &Subject, way: Way) -> Result<Measurement> {
        self.try_measure(subject, way).with_context(|| subject.name.clone())
    }

    fn try_measure(&self, subject: &Subject, way: Way) -> Result<Measurement> {
        let inputs = way.input_bytes(subject);
        let firmware = self.firmware(&self.program(subject, way, &inputs)?)?;
        let metered = way.counting(self.counting).run::<Report>(&firmware)?;

        let (mut layers, mut outputs) = (BTreeMap::new(), Vec::new());
        let (mut model_bytes, mut stack_bytes) = (0, 0);
        for (regions, report) in metered.reports {
            match report {
                Report::Layer(..) if subject.pushes.is_some() && outputs.is_empty() => {}
                Report::Layer(subgraph, index, kernel) => {
                    let layer: &mut Layer = layers.entry((subgraph, index)).or_default();
                    layer.cost += metered.regions[regions - 1];
                    if !layer.kernels.contains(&kernel) {
                        layer.kernels.push(kernel);
                    }
                }
                Report::Model(bytes) => model_bytes = bytes,
                Report::Output(bytes) => outputs.push(bytes),
                Report::Stack(bytes) => stack_bytes = bytes,
            }
        }
        check_against_host(subject, outputs)?;

        let [setup, .., run] = metered.regions[..] else { bail!("the firmware marked no run") };
        let sizes = firmware.sizes()?;
        Ok(Measurement {
            model: subject.name.clone(),
            cycles: run.cycles,
            instructions: run.instructions,
            setup_instructions: setup.instructions,
            ram_bytes: sizes.ram - self.empty.ram + stack_bytes,
            stack_bytes,
            code_bytes: sizes.flash - self.empty.flash - model_bytes - inputs.len() as u64,
            model_bytes,
            stepped: self
                .compiler
                .max_step_cycles
                .map(|_| self.stepped(subject, way))
                .transpose()?,
            command: metered.command,
            layers,
            symbols: metered.symbols,
        })
    }

    /// Uses a firmware of its own, so that `step()` adds nothing to the sizes.
    fn stepped(&self, subject: &Subject, way: Way) -> Result<Stepped> {
        let whole = self.program(subject, way, &way.input_bytes(subject))?;
        let name = format!("{}-steps", whole.name);
        let firmware = self.firmware(&Program { name, features: vec!["bench-steps"], ..whole })?;
        let metered = way.counting(self.counting).run::<Report>(&firmware)?;
        let outputs = metered.reports.into_iter().filter_map(|(regions, report)| match report {
            Report::Output(bytes) => Some((regions, bytes)),
            _ => None,
        });
        let (ends, outputs): (Vec<_>, _) = outputs.unzip();
        check_against_host(subject, outputs)?;
        let run_before = ends.iter().rev().find(|&end| Some(end) != ends.last());
        let last_run = &metered.regions[*run_before.context("the model has no output")?..];
        let steps = last_run.iter().map(|step| step.work());
        Ok(Stepped {
            steps: steps.len(),
            longest_step_cycles: steps.clone().max().unwrap_or(0),
            stepped_cycles: steps.sum(),
        })
    }

    pub fn firmware(&self, program: &Program) -> Result<Firmware> {
        // Builds take turns anyway, so holding the lock through one costs nothing.
        let mut built = self.built.lock().expect("no build panics");
        if !built.contains_key(&program.name) {
            let firmware = Firmware::keep_or_build(self.board, program, self.keep_firmware)?;
            built.insert(program.name.clone(), firmware);
        }
        Ok(built[&program.name].clone())
    }

    fn program(&self, subject: &Subject, way: Way, inputs: &[u8]) -> Result<Program> {
        let attribute = way.compiler(self.compiler).attribute_file()?;
        // Two models may have one name, and each `command` must stay good.
        let contents = [&subject.job.model, inputs, attribute.as_os_str().as_encoded_bytes()];
        let stem = format!("{}-{:08x}", subject.name, crc32fast::hash(&contents.concat()));
        let mut env = vec![
            ("GOLDCREST_MODEL", subject.path.clone().into()),
            ("GOLDCREST_INPUTS", paths::build_input("inputs", inputs)?.into()),
            ("GOLDCREST_ATTRIBUTE", attribute.into()),
        ];
        env.extend(subject.pushes.is_some().then(|| ("GOLDCREST_WARM_UP", "1".into())));
        Ok(Program {
            name: format!("{}-{stem}", way.feature()),
            env,
            ..Program::release(way.feature())
        })
    }
}

/// Floats may differ from core to core; nothing else may.
fn check_against_host(subject: &Subject, outputs: Vec<Vec<u8>>) -> Result<()> {
    let expected = match Worker::Host.run(&[&subject.job])?.remove(0) {
        Outcome::Outputs(expected) => expected,
        Outcome::Refused(reason) | Outcome::Failed(reason) => bail!("on the host: {reason}"),
    };
    ensure!(outputs.len() == expected.len(), "the board and the host differ in their outputs");
    for (bytes, want) in outputs.into_iter().zip(expected) {
        if integer_range(want.dtype).is_some() {
            compare(&Array { bytes, ..want.clone() }, &want, Tolerance::default())
                .context("an output differs from the host's")?;
        }
    }
    Ok(())
}

#[test]
fn bench_keeps_the_json_keys_of_release_0_1() {
    let json = serde_json::to_value(Measurement::default()).unwrap();
    let keys = "model cycles instructions setup_instructions ram_bytes stack_bytes code_bytes \
                model_bytes command";
    keys.split(' ').for_each(|key| assert!(json.get(key).is_some(), "{key}"));
}
