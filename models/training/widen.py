"""Widens an int8 LSTM classifier to 16x8, which the converter cannot emit with a fused LSTM.

    python widen.py int8.tflite 16x8.tflite

The weights stay as they are. Activations become symmetric int16 over at least their old range,
and biases become int64 at their new scales.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from goldcrest_oracle.schema import pack, tflite, unpack

Op, Type = tflite.BuiltinOperator, tflite.TensorType

# For each operator that can be widened, where its biases are among its inputs.
BIAS_SLOTS = {
    Op.UNIDIRECTIONAL_SEQUENCE_LSTM: (12, 13, 14, 15),
    Op.FULLY_CONNECTED: (2,),
    Op.RESHAPE: (),
    Op.SOFTMAX: (),
    Op.STRIDED_SLICE: (),
}


def widen_activation(tensor: Any) -> None:
    scale, zero_point = tensor.quantization.scale[0], tensor.quantization.zeroPoint[0]
    reach = scale * max(127 - zero_point, zero_point + 128)
    tensor.type = Type.INT16
    tensor.quantization.scale = np.array([reach / 32767], np.float32)
    tensor.quantization.zeroPoint = [0]


def widen_bias(model: Any, tensor: Any, scale_ratio: float) -> None:
    """Gives the bias a new buffer, since the converter shares one among equal constants."""
    values = model.buffers[tensor.buffer].data.view(np.int32) / scale_ratio
    buffer = tflite.BufferT()
    buffer.data = np.round(values).astype(np.int64).view(np.uint8)
    tensor.buffer = len(model.buffers)
    model.buffers.append(buffer)
    tensor.type = Type.INT64
    tensor.quantization.scale = tensor.quantization.scale * np.float32(scale_ratio)


def widen(int8: bytes) -> bytes:
    model = unpack(int8)
    (graph,) = model.subgraphs
    tensors = graph.tensors
    int8_scales = {}
    for index, tensor in enumerate(tensors):
        if tensor.type == Type.INT8 and model.buffers[tensor.buffer].data is None:
            int8_scales[index] = float(tensor.quantization.scale[0])
            widen_activation(tensor)
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex].builtinCode
        if code not in BIAS_SLOTS:
            name = next(name for name, value in vars(Op).items() if value == code)
            raise ValueError(f"cannot widen {name}")
        source = operator.inputs[0]
        if source not in int8_scales:
            raise ValueError("the model is not int8 throughout")
        ratio = float(tensors[source].quantization.scale[0]) / int8_scales[source]
        for slot in BIAS_SLOTS[code]:
            if slot < len(operator.inputs) and operator.inputs[slot] >= 0:
                widen_bias(model, tensors[operator.inputs[slot]], ratio)
        if code == Op.SOFTMAX:
            tensors[operator.outputs[0]].quantization.scale = [2.0**-15]
    return pack(model)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Path(sys.argv[2]).write_bytes(widen(Path(sys.argv[1]).read_bytes()))
