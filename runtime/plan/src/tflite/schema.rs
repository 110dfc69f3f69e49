//! The offsets in each table of the format's `schema.fbs`, which are verified when a file is opened.

use super::flatbuffer::Schema;
use super::flatbuffer::Target::{Data, Operands, Table, Tables, Vector};

/// Operator codes, subgraphs, description, buffers, metadata, signatures. A truncated file is
/// refused even where the part that is lost would not be used.
pub(super) const MODEL: Schema = &[
    (1, Tables(&[(1, Vector(1))])),
    (2, Tables(SUBGRAPH)),
    (3, Vector(1)),
    (4, Tables(&[(0, Data(1))])),
    (6, Tables(NAMED)),
    (7, Tables(SIGNATURE)),
];

const NAMED: Schema = &[(0, Vector(1))];

/// Inputs, outputs, key.
const SIGNATURE: Schema = &[(0, Tables(NAMED)), (1, Tables(NAMED)), (2, Vector(1))];

/// Tensors, inputs, outputs, operators.
const SUBGRAPH: Schema =
    &[(0, Tables(TENSOR)), (1, Operands), (2, Operands), (3, Tables(OPERATOR))];

/// Shape, name, quantisation (scales and zero points), shape signature, the types of list items.
const TENSOR: Schema = &[
    (0, Vector(4)),
    (3, Vector(1)),
    (4, Table(&[(2, Vector(4)), (3, Vector(8))])),
    (7, Vector(4)),
    (9, Tables(&[])),
];

/// Inputs, outputs, options, custom options, intermediates, options of the second union. Vectors in
/// options are checked when they are read.
const OPERATOR: Schema =
    &[(1, Operands), (2, Operands), (4, Table(&[])), (5, Data(9)), (8, Operands), (12, Table(&[]))];
