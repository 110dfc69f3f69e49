//! The subgraph that runs, with what the loader has found out about it.

use goldcrest_kernels::movement::strided::Line;
use goldcrest_plan::error::Site;
use goldcrest_plan::ops::compiled::{CELL, STRIDED_COPY, WINDOW_PADDING};
use goldcrest_plan::prepare::Taps;

use crate::graph::{DType, Graph, Opcode, Subgraph, Tensor, TensorId};
use crate::program::{Entry, Operand, Operation, Program, Step};
use crate::{Options, Problems, Settings, loader};

pub(super) struct Model<'a> {
    pub graph: &'a Graph,
    pub options: &'a Options<'a>,
    /// Which subgraph of the graph `main` is.
    pub main_index: usize,
    /// The results of its shape arithmetic are constants, although their operators are still there.
    pub main: Subgraph,
    /// For each operator.
    pub forms: Vec<Form>,
    /// For each tensor, whether its value can differ from run to run.
    pub varies: Vec<bool>,
    pub writers: Vec<Option<usize>>,
    /// The file may hold placeholders instead.
    shapes: Vec<Vec<u32>>,
    roots: Vec<TensorId>,
    /// Any operator of `main`.
    some_site: Site,
}

/// What the loader makes of an operator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Its output is a constant.
    Folded,
    /// Its output is the bytes of its first input.
    Alias,
    /// Its output is a copy of one run of its first input, which starts at this byte.
    Crop(u32),
    Other,
}

/// Lowers a graph that may have the compiler's own operators.
pub(super) fn load(
    graph: &Graph,
    options: &Options,
    settings: Settings,
) -> Result<Program, Problems> {
    let operators = [options.operators, &[CELL, WINDOW_PADDING]].concat();
    let loaded =
        loader::load(&graph.write(), &operators, &Settings { build_time: true, ..settings });
    Ok(loaded.map_err(|problems| problems.renumbered(graph))?.program)
}

impl<'a> Model<'a> {
    pub fn new(graph: &'a Graph, options: &'a Options<'a>) -> Result<Self, Problems> {
        let settings = Settings { layer_by_layer: Taps::new(true), ..options.settings };
        let tapped = load(graph, options, settings)?;
        let main_index = graph.first_entry(settings.signature);
        let main = graph.subgraphs[main_index].clone();
        let mut model = Self {
            graph,
            options,
            main_index,
            forms: vec![Form::Other; main.nodes.len()],
            varies: main.varying_tensors(),
            writers: main.writers(),
            shapes: main.tensors.iter().map(|tensor| tensor.shape.clone()).collect(),
            roots: (0..main.tensors.len() as u32).map(TensorId).collect(),
            some_site: Site::UNKNOWN,
            main,
        };
        model.read_taps(&tapped.entries[0]);
        Ok(model)
    }

    fn read_taps(&mut self, entry: &Entry) {
        let mut data = vec![None; self.shapes.len()];
        for (id, port) in self.main.inputs.iter().zip(&entry.inputs) {
            (self.shapes[id.index()], data[id.index()]) =
                (port.info.shape.to_vec(), Some(&port.data));
        }
        let mut steps = vec![Vec::new(); self.forms.len()];
        for step in entry.steps.iter().filter(|step| step.site.subgraph() == self.main_index) {
            self.some_site = step.site;
            match step.operation {
                Operation::Tap(tap) => {
                    let tensor = tap.tensor as usize;
                    (self.shapes[tensor], data[tensor]) =
                        (tap.info.shape.to_vec(), Some(&step.inputs[0]));
                }
                _ => steps.get_mut(step.site.index()).into_iter().for_each(|own| own.push(step)),
            }
        }
        for (index, steps) in steps.iter().enumerate() {
            self.forms[index] = self.read_form(index, steps, &data).unwrap_or(Form::Other);
        }
    }

    /// `data` has the bytes of each tensor.
    fn read_form(
        &mut self,
        index: usize,
        steps: &[&Step],
        data: &[Option<&Operand>],
    ) -> Option<Form> {
        let node = &self.main.nodes[index];
        let (&[output], false) = (&node.outputs[..], self.main.has_side_effects(node)) else {
            return None;
        };
        let (own, dtype) =
            (data[output.index()].filter(|own| own.len > 0)?, self.main[output].dtype);
        if !self.varies[output.index()] {
            let bytes = own.bytes().filter(|_| matches!(dtype, DType::I32 | DType::I64))?;
            let name = self.main[output].name.clone();
            self.main[output] = Tensor { name, ..self.tensor(output).with_values(bytes.into()) };
            return Some(Form::Folded);
        }
        let input = node.input(0)?;
        match (steps, node.opcode) {
            ([], _) if data[input.index()] == Some(own) => {
                self.roots[output.index()] = self.root(input);
                Some(Form::Alias)
            }
            (
                [Step { operation: Operation::Library(call), .. }],
                Opcode::SLICE | Opcode::STRIDED_SLICE,
            ) if call.name == STRIDED_COPY => {
                let line: Line = bytemuck::pod_read_unaligned(&call.params);
                (line.run == own.len).then_some(Form::Crop(line.from))
            }
            _ => None,
        }
    }

    pub fn shape(&self, id: TensorId) -> &[u32] {
        &self.shapes[id.index()]
    }

    pub fn count(&self, id: TensorId) -> u32 {
        self.shape(id).iter().product()
    }

    pub fn byte_len(&self, id: TensorId) -> u32 {
        self.main[id].dtype.bytes(self.count(id))
    }

    /// A tensor with the type, quantisation and true shape of this one, and no data.
    pub fn tensor(&self, id: TensorId) -> Tensor {
        self.main[id].with_shape(self.shape(id))
    }

    /// The tensor that this one is an alias of, or else itself.
    pub fn root(&self, id: TensorId) -> TensorId {
        self.roots[id.index()]
    }

    /// The user's operator for the operator at this position.
    pub fn site(&self, index: usize) -> Site {
        let opcode = self.main.nodes[index].opcode;
        self.graph.original_site(self.some_site.with_index(index).with_opcode(Some(opcode)))
    }

    /// The values of a constant of int32 or int64.
    pub fn ints(&self, id: TensorId) -> Option<Vec<i64>> {
        match self.main[id].dtype {
            DType::I32 => {
                Some(self.main[id].elements::<i32>()?.into_iter().map(i64::from).collect())
            }
            DType::I64 => self.main[id].elements(),
            _ => None,
        }
    }
}
