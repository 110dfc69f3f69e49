//! The elements of a traced graph, as expressions of earlier elements.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};

use super::cell::logistic;

/// The bits of a constant, or a label. A label is a NaN, so kernels that move floats move it too.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Element(u32);

const FIRST_LABEL: u32 = f32::INFINITY.to_bits() + 1;
const MAX_LABELS: usize = (i32::MAX as u32 - FIRST_LABEL) as usize;

impl Element {
    pub fn constant(value: f32) -> Self {
        Self(value.to_bits())
    }

    fn label(self) -> Option<usize> {
        self.0.checked_sub(FIRST_LABEL).map(|label| label as usize).filter(|&l| l < MAX_LABELS)
    }
}

pub(super) type Vector = Rc<[Element]>;

pub(super) fn is_constant(vector: &[Element]) -> bool {
    vector.iter().all(|element| element.label().is_none())
}

/// The values of a vector that is constant.
pub(super) fn floats(vector: &[Element]) -> &[f32] {
    bytemuck::cast_slice(vector)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Function {
    Logistic,
    Tanh,
    Relu,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
}

/// How a run of labels was computed.
#[derive(Clone)]
pub(super) enum Operation {
    /// A model's input, or the result of an operator that no cell has.
    Opaque,
    /// The value of a resource variable.
    Variable,
    Unary(Function, Vector),
    /// A shorter operand repeats.
    Binary(Operator, [Vector; 2]),
    /// Each row of `input` times a constant matrix. The rows of both have `depth` elements.
    Product {
        matrix: Vector,
        input: Vector,
        depth: usize,
    },
}

struct Term {
    first_label: usize,
    len: usize,
    operation: Operation,
    /// The position of the operator that computed it, or of the loop around that operator.
    node: usize,
}

/// Some rows of a constant matrix, times one vector.
pub(super) struct Product {
    pub matrix: Vector,
    pub rows: Vec<usize>,
    pub input: Vector,
    pub node: usize,
}

/// The last operation that made a vector, if all of its elements share one.
pub(super) enum View {
    Constant,
    Variable,
    Unary(Function, Vector),
    Binary(Operator, [Vector; 2]),
    Product(Product),
    Other,
}

/// A constant vector times some factors, element by element.
pub(super) struct Monomial {
    pub coefficients: Vec<f32>,
    pub factors: Vec<Vector>,
}

/// No cell nests sums and products deeper than this, or has more monomials in one expression.
const MAX_NESTING: usize = 8;
const MAX_MONOMIALS: usize = 32;

#[derive(Default)]
pub(super) struct Expressions {
    terms: Vec<Term>,
}

impl Expressions {
    fn label_count(&self) -> usize {
        self.terms.last().map_or(0, |term| term.first_label + term.len)
    }

    /// Labels for `len` new elements; `None` if there are no more.
    pub fn add(&mut self, operation: Operation, len: usize) -> Option<Vector> {
        let first_label = self.label_count();
        (first_label + len <= MAX_LABELS).then_some(())?;
        self.terms.push(Term { first_label, len, operation, node: usize::MAX });
        Some(self.result(self.terms.len() - 1))
    }

    /// Says which operator computed the terms that were added since the last call.
    pub fn attribute_to(&mut self, node: usize) {
        let new = self.terms.iter_mut().rev().take_while(|term| term.node == usize::MAX);
        new.for_each(|term| term.node = node);
    }

    pub fn term_count(&self) -> usize {
        self.terms.len()
    }

    pub fn is_elementwise(&self, term: usize) -> bool {
        matches!(self.terms[term].operation, Operation::Unary(..) | Operation::Binary(..))
    }

    /// All the elements of a term.
    pub fn result(&self, term: usize) -> Vector {
        let Term { first_label, len, .. } = self.terms[term];
        (first_label..first_label + len).map(|label| Element(FIRST_LABEL + label as u32)).collect()
    }

    fn term_of(&self, label: usize) -> Option<usize> {
        let term = self.terms.partition_point(|term| term.first_label + term.len <= label);
        (term < self.terms.len()).then_some(term)
    }

    pub fn view(&self, vector: &[Element]) -> View {
        if is_constant(vector) {
            return View::Constant;
        }
        self.view_of_labels(vector).unwrap_or(View::Other)
    }

    fn view_of_labels(&self, vector: &[Element]) -> Option<View> {
        let term = &self.terms[self.term_of(vector[0].label()?)?];
        let index = |element: &Element| {
            element.label()?.checked_sub(term.first_label).filter(|&index| index < term.len)
        };
        let indices = vector.iter().map(index).collect::<Option<Vec<_>>>()?;
        let pick = |from: &Vector| indices.iter().map(|index| from[index % from.len()]).collect();
        Some(match &term.operation {
            Operation::Opaque => View::Other,
            Operation::Variable => View::Variable,
            Operation::Unary(function, operand) => View::Unary(*function, pick(operand)),
            Operation::Binary(operator, operands) => {
                View::Binary(*operator, operands.each_ref().map(pick))
            }
            Operation::Product { matrix, input, depth } => {
                let units = matrix.len() / depth;
                let row = indices[0] / units;
                indices.iter().all(|index| index / units == row).then_some(())?;
                View::Product(Product {
                    matrix: matrix.clone(),
                    rows: indices.iter().map(|index| index % units).collect(),
                    input: input[row * depth..][..*depth].into(),
                    node: term.node,
                })
            }
        })
    }

    /// The argument of `vector`, if it is a result of `function`.
    pub fn argument(&self, function: Function, vector: &[Element]) -> Option<Vector> {
        match self.view(vector) {
            View::Unary(found, argument) if found == function => Some(argument),
            _ => None,
        }
    }

    /// `vector` as a sum of monomials. `whole` is kept as one factor.
    pub fn expand(&self, vector: &Vector, whole: &[Element]) -> Option<Vec<Monomial>> {
        self.expand_within(vector, whole, MAX_NESTING)
    }

    fn expand_within(
        &self,
        vector: &Vector,
        whole: &[Element],
        nesting: usize,
    ) -> Option<Vec<Monomial>> {
        let (operator, operands) = match self.view(vector) {
            View::Constant => {
                return Some(vec![Monomial {
                    coefficients: floats(vector).into(),
                    factors: vec![],
                }]);
            }
            View::Binary(operator, operands) if **vector != *whole => (operator, operands),
            _ => {
                let (coefficients, factors) = (vec![1.0; vector.len()], vec![vector.clone()]);
                return Some(vec![Monomial { coefficients, factors }]);
            }
        };
        let expand = |operand| self.expand_within(operand, whole, nesting.checked_sub(1)?);
        let (left, mut right) = (expand(&operands[0])?, expand(&operands[1])?);
        if operator == Operator::Subtract {
            right.iter_mut().flat_map(|term| &mut term.coefficients).for_each(|c| *c = -*c);
        }
        let sum: Vec<_> = if operator == Operator::Multiply {
            let times = |(a, b): (&Monomial, &Monomial)| Monomial {
                coefficients: a
                    .coefficients
                    .iter()
                    .zip(&b.coefficients)
                    .map(|(a, b)| a * b)
                    .collect(),
                factors: [&a.factors[..], &b.factors].concat(),
            };
            left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).map(times).collect()
        } else {
            left.into_iter().chain(right).collect()
        };
        (sum.len() <= MAX_MONOMIALS).then_some(sum)
    }

    /// The products that `vector` is an element-wise function of, nearest first. The search ends
    /// after as many operations as a few time steps have.
    pub fn nearest_products(&self, vector: &Vector) -> impl Iterator<Item = Product> {
        const MAX_VISITS: usize = 96;
        let (mut queue, mut visited) = (vec![vector.clone()], 0);
        std::iter::from_fn(move || {
            while visited < queue.len().min(MAX_VISITS) {
                visited += 1;
                let operands = match self.view(&queue[visited - 1]) {
                    View::Product(product) => return Some(product),
                    View::Unary(_, operand) => vec![operand],
                    View::Binary(_, operands) => operands.into(),
                    _ => Vec::new(),
                };
                for operand in operands {
                    if !queue.contains(&operand) {
                        queue.push(operand);
                    }
                }
            }
            None
        })
    }
}

/// Works out expressions, after random values have been given to some labels.
pub(super) struct Evaluation<'e> {
    expressions: &'e Expressions,
    /// By label. NaN until it is known.
    values: Vec<f32>,
    rng: fastrand::Rng,
    /// For each term, whether it has been computed.
    pub is_computed: Vec<bool>,
}

impl<'e> Evaluation<'e> {
    /// Deeper than one time step of any cell. It bounds the stack.
    const MAX_DEPTH: usize = 64;

    pub fn new(expressions: &'e Expressions, seed: u64) -> Self {
        Self {
            expressions,
            values: vec![f32::NAN; expressions.label_count()],
            rng: fastrand::Rng::with_seed(seed),
            is_computed: vec![false; expressions.terms.len()],
        }
    }

    /// Gives each label of `vector` that has no value a random one, from -1 to 1.
    pub fn randomize(&mut self, vector: &[Element]) -> Option<Vec<f32>> {
        for label in vector.iter().filter_map(|element| element.label()) {
            if self.values.get(label)?.is_nan() {
                self.values[label] = 2.0 * self.rng.f32() - 1.0;
            }
        }
        self.values(vector)
    }

    /// `None` if `vector` depends on an opaque element that has no value.
    pub fn values(&mut self, vector: &[Element]) -> Option<Vec<f32>> {
        vector.iter().map(|&element| self.value(element, Self::MAX_DEPTH)).collect()
    }

    fn value(&mut self, element: Element, depth: usize) -> Option<f32> {
        let Some(label) = element.label() else { return Some(f32::from_bits(element.0)) };
        if !self.values.get(label)?.is_nan() {
            return Some(self.values[label]);
        }
        let (expressions, depth) = (self.expressions, depth.checked_sub(1)?);
        let term = expressions.term_of(label)?;
        self.is_computed[term] = true;
        let index = label - expressions.terms[term].first_label;
        let mut operand = |from: &Vector| self.value(from[index % from.len()], depth);
        let value = match &expressions.terms[term].operation {
            Operation::Opaque | Operation::Variable => return None,
            Operation::Unary(Function::Logistic, x) => logistic(operand(x)?),
            Operation::Unary(Function::Tanh, x) => operand(x)?.tanh(),
            Operation::Unary(Function::Relu, x) => operand(x)?.max(0.0),
            Operation::Binary(Operator::Add, [a, b]) => operand(a)? + operand(b)?,
            Operation::Binary(Operator::Subtract, [a, b]) => operand(a)? - operand(b)?,
            Operation::Binary(Operator::Multiply, [a, b]) => operand(a)? * operand(b)?,
            Operation::Product { matrix, input, depth: len } => {
                let units = matrix.len() / len;
                let weights = &floats(matrix)[index % units * len..][..*len];
                let terms = weights.iter().zip(&input[index / units * len..]);
                terms.map(|(w, &x)| Some(w * self.value(x, depth)?)).sum::<Option<f32>>()?
            }
        };
        self.values[label] = value;
        (!value.is_nan()).then_some(value)
    }
}
