"""Writes the example's model: a custom LayerNorm over two rows of four."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers


def main() -> None:
    constants = [np.array([1, 2, 3, 4], np.float32), np.array([0, 0, 10, 10], np.float32)]
    layout = [("rows", [2, 4], 0), ("gain", [4], 1), ("bias", [4], 2), ("normal", [2, 4], 0)]
    operator = schema.OperatorT(
        inputs=[0, 1, 2], outputs=[3], customOptions=list(flexbuffers.Dumps({"epsilon": 3.0}))
    )
    graph = schema.SubGraphT(
        tensors=[schema.TensorT(name=name, shape=shape, buffer=at) for name, shape, at in layout],
        inputs=[0],
        outputs=[3],
        operators=[operator],
    )
    custom = schema.BuiltinOperator.CUSTOM
    model = schema.ModelT(
        version=3,
        operatorCodes=[
            schema.OperatorCodeT(
                deprecatedBuiltinCode=custom, builtinCode=custom, customCode="LayerNorm"
            )
        ],
        subgraphs=[graph],
        buffers=[schema.BufferT()] + [schema.BufferT(data=c.view(np.uint8)) for c in constants],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    Path(__file__).with_name("model.tflite").write_bytes(builder.Output())


if __name__ == "__main__":
    main()
