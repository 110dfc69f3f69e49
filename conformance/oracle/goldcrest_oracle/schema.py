"""The .tflite schema's object API, which LiteRT ships."""

from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as tflite

__all__ = ["pack", "tflite", "unpack"]


def unpack(model: bytes) -> Any:
    return tflite.ModelT.InitFromPackedBuf(model, 0)


class AligningBuilder(flatbuffers.Builder):
    """Starts byte vectors on 16-byte boundaries: the schema asks it, the object API omits it."""

    def CreateNumpyVector(self, x: Any) -> int:
        if x.itemsize == 1:
            self.Prep(16, x.size)
        return int(super().CreateNumpyVector(x))

    def PrependSlot(self, flags: Any, slot: int, value: Any, default: Any) -> None:
        """Most fields have their defaults, and the base class checks their ranges at length."""
        if value != default:
            super().PrependSlot(flags, slot, value, default)


def pack(model: Any) -> bytes:
    builder = AligningBuilder(4096)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
