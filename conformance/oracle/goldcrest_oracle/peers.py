"""Runs a model on either peer's reference kernels, in this process."""

from collections.abc import Callable, Sequence
from typing import Protocol

import ml_dtypes
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import _runtime, runtime

from .case import Array
from .schema import tflite, unpack

TFLM_ARENA_BYTES = 2 << 20


class Peer(Protocol):
    """Gives the outputs of `runs` consecutive runs from reset state, stacked on a leading axis."""

    def __call__(self, model: bytes, inputs: Sequence[Array], runs: int) -> list[Array]: ...


def stack_runs(
    run: Callable[[list[Array]], list[Array]], inputs: Sequence[Array], runs: int
) -> list[Array]:
    results = [run([np.array(array[step]) for array in inputs]) for step in range(runs)]
    stacked = [np.stack(output) for output in zip(*results, strict=True)]
    return [a.view(np.uint16) if a.dtype == ml_dtypes.bfloat16 else a for a in stacked]


def tflm(model: bytes, inputs: Sequence[Array], runs: int) -> list[Array]:
    root = tflite.Model.GetRootAs(model)
    codes = [root.OperatorCodes(index).BuiltinCode() for index in range(root.OperatorCodesLength())]
    # `runtime.Interpreter` would unpack every model to count these, which takes longer than a run.
    has_variables = tflite.BuiltinOperator.VAR_HANDLE in codes
    variables = runtime.count_resource_variables(model) if has_variables else 0
    config = _runtime.PythonInterpreterConfig.kAllocationRecording
    interpreter = _runtime.InterpreterWrapper(model, [], TFLM_ARENA_BYTES, variables, config, 0)
    output_count = root.Subgraphs(0).OutputsLength()

    def run(values: list[Array]) -> list[Array]:
        for index, value in enumerate(values):
            interpreter.SetInputTensor(value, index)
        interpreter.Invoke()
        return [np.array(interpreter.GetOutputTensor(index)) for index in range(output_count)]

    return stack_runs(run, inputs, runs)


def load_litert(model: bytes) -> Interpreter:
    return Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        num_threads=1,
    )


def litert(model: bytes, inputs: Sequence[Array], runs: int) -> list[Array]:
    interpreter = load_litert(model)
    interpreter.allocate_tensors()
    sources, results = interpreter.get_input_details(), interpreter.get_output_details()

    def run(values: list[Array]) -> list[Array]:
        for source, value in zip(sources, values, strict=True):
            # A case stores bfloat16 as its bits.
            interpreter.set_tensor(source["index"], value.view(source["dtype"]))
        interpreter.invoke()
        return [interpreter.get_tensor(result["index"]) for result in results]

    return stack_runs(run, inputs, runs)


def litert_signature(model: bytes, key: str, inputs: Sequence[Array], runs: int) -> list[Array]:
    """Like `litert`, for a named signature, with arrays in the order of its subgraph."""
    parsed = unpack(model)
    signature = next(s for s in parsed.signatureDefs if s.signatureKey.decode() == key)
    subgraph = parsed.subgraphs[signature.subgraphIndex]
    sources = {entry.tensorIndex: entry.name.decode() for entry in signature.inputs}
    results = {entry.tensorIndex: entry.name.decode() for entry in signature.outputs}
    runner = load_litert(model).get_signature_runner(key)

    def run(values: list[Array]) -> list[Array]:
        named = runner(**{sources[i]: v for i, v in zip(subgraph.inputs, values, strict=True)})
        return [named[results[index]] for index in subgraph.outputs]

    return stack_runs(run, inputs, runs)


PEERS: dict[str, Peer] = {"tflm": tflm, "litert": litert}
