"""TFLM's signal library. Only TFLM has these operators."""

from collections.abc import Sequence

import numpy as np
from flatbuffers import flexbuffers

from ..case import Array
from ..graph import Graph
from ..schema import tflite
from ..tensor import Tensor, limits
from .table import Result, recipe

SHARE = 0.3


def samples(g: Graph, dtype: str, shape: Sequence[int], bits: int | None = None) -> Tensor:
    """An input of plain numbers, with magnitudes of up to `bits` bits."""
    tensor = g.tensor(dtype, shape)
    if dtype == "float32":
        return g.feed(tensor)
    low, high = limits(dtype)
    most = high.bit_length() if bits is None else bits
    magnitude = min(2 ** g.sampler.pick(most, g.sampler.between(1, most)) - 1, high)
    rng = g.sampler.rng
    return g.feed(
        tensor, lambda s: rng.integers(max(low, -magnitude), magnitude, s, dtype, endpoint=True)
    )


def custom(
    g: Graph, name: str, inputs: Sequence[Tensor], *outputs: Tensor, **settings: int
) -> Sequence[Tensor]:
    g.judging.peers = ("tflm",)
    stored = np.frombuffer(bytes(flexbuffers.Dumps(settings)), np.uint8)
    g.operator(name, inputs, outputs).customOptions = stored
    return outputs


def streams(g: Graph) -> tuple[int, ...]:
    return tuple(g.sampler.between(1, 3) for _ in range(g.sampler.between(0, 2)))


def type_code(dtype: str) -> int:
    return int(getattr(tflite.TensorType, dtype.upper()))


def only_when_valid(g: Graph, frames: Tensor, valid: Tensor) -> Result:
    """TFLM leaves a frame unwritten until it has one, so only real frames are compared."""
    g.judging.constant = (1,)  # With some settings, every run has a frame.
    mask = g.apply("CAST", [valid], g.tensor("int32", ()))
    wide = g.apply("CAST", [frames], g.tensor("int32", frames.shape))
    return g.apply("MUL", [wide, mask], g.like(wide)), valid


@recipe("SignalFramer", "int16", SHARE, exact=True)
def framer(g: Graph, name: str, dtype: str) -> Result:
    step, count, rows = g.sampler.between(1, 6), g.sampler.between(1, 3), streams(g)
    size = g.sampler.between(step, 3 * step)
    x = samples(g, dtype, (*rows, count * step))
    y, valid = g.like(x, (*rows, count, size)), g.tensor("bool", ())
    custom(
        g,
        name,
        [x],
        y,
        valid,
        frame_size=size,
        frame_step=step,
        prefill=g.sampler.chance(),
    )
    return only_when_valid(g, y, valid)


@recipe("SignalStacker", "int16", SHARE, exact=True)
def stacker(g: Graph, name: str, dtype: str) -> Result:
    channels, left, right = g.sampler.width(), g.sampler.between(0, 3), g.sampler.between(0, 1)
    x = samples(g, dtype, (channels,))
    y, valid = g.like(x, (channels * (left + right + 1),)), g.tensor("bool", ())
    context = {"stacker_left_context": left, "stacker_right_context": right}
    step = g.sampler.between(1, left + right + 1)
    custom(g, name, [x], y, valid, num_channels=channels, stacker_step=step, **context)
    return only_when_valid(g, y, valid)


@recipe("SignalDelay", "int16", SHARE, exact=True)
def delay(g: Graph, name: str, dtype: str) -> Result:
    x = samples(g, dtype, (*streams(g), g.sampler.width()))
    return custom(g, name, [x], g.like(x), delay_length=g.sampler.between(0, 2 * x.shape[-1]))


@recipe("SignalOverlapAdd", "int16 float32", SHARE, exact=True)
def overlap_add(g: Graph, name: str, dtype: str) -> Result:
    rows, count, size = streams(g), g.sampler.between(1, 3), g.sampler.width()
    x, step = samples(g, dtype, (*rows, count, size)), g.sampler.between(1, size)
    y = g.like(x, (*rows, count * step))
    return custom(g, name, [x], y, T=type_code(dtype), frame_step=step)


@recipe("SignalWindow", "int16", SHARE, exact=True)
def window(g: Graph, name: str, dtype: str) -> Result:
    x = samples(g, dtype, (*streams(g), g.sampler.width()))
    weights = samples(g, dtype, x.shape[-1:])
    return custom(g, name, [x, weights], g.like(x), shift=g.sampler.between(0, 16))


@recipe("SignalFftAutoScale", "int16", SHARE, exact=True)
def auto_scale(g: Graph, name: str, dtype: str) -> Result:
    def frame(shape: tuple[int, ...]) -> Array:
        """Each run has its own loudness. None has -32768, whose magnitude TFLM loses."""
        peak = 2 ** g.sampler.between(0, 15) - 1
        return g.sampler.rng.integers(-peak, peak, shape, endpoint=True)

    x = g.feed(g.tensor(dtype, (g.sampler.width(),)), frame)
    return custom(g, name, [x], g.like(x), g.tensor("int32", ()))


@recipe("SignalRfft SignalIrfft", "int16 int32 float32", 2 * SHARE)
def fft(g: Graph, name: str, dtype: str) -> Result:
    length, rows = 2 ** g.sampler.between(2, 10), streams(g)
    given, made = (length + 2, length)
    if name == "SignalRfft":
        given, made = g.sampler.pick(length, g.sampler.between(1, length)), length + 2
    # At full scale, TFLM's 32-bit sums overflow, which C leaves undefined.
    x = samples(g, dtype, (*rows, given), 30 if dtype == "int32" else None)
    return custom(g, name, [x], g.like(x, (*rows, made)), T=type_code(dtype), fft_length=length)


@recipe("SignalEnergy", "int16", SHARE, exact=True)
def energy(g: Graph, name: str, dtype: str) -> Result:
    # TFLM leaves the bins outside the band unwritten.
    bins = g.sampler.width()
    x = samples(g, dtype, (2 * bins,))
    return custom(g, name, [x], g.tensor("uint32", (bins,)), start_index=0, end_index=bins)


@recipe("SignalFilterBank", "uint32", SHARE, exact=True)
def filter_bank(g: Graph, name: str, dtype: str) -> Result:
    channels, rng = g.sampler.width(), g.sampler.rng
    widths = rng.integers(0, 6, channels + 1)
    starts, total = np.cumsum(widths) - widths, int(widths.sum()) + 1
    tables = [*rng.integers(-100, 4097, (2, total)), starts + 3, starts, widths]
    inputs = [
        samples(g, dtype, (total + 3,)),
        *(g.constant(t, "int16") for t in tables),
    ]
    return custom(g, name, inputs, g.tensor("uint64", (channels,)), num_channels=channels)


@recipe("SignalFilterBankSquareRoot", "uint64", SHARE, exact=True)
def square_root(g: Graph, name: str, dtype: str) -> Result:
    x = samples(g, dtype, (g.sampler.width(),), 62)
    return custom(g, name, [x, g.constant(g.sampler.between(0, 14))], g.tensor("uint32", x.shape))


@recipe("SignalFilterBankSpectralSubtraction", "uint32", SHARE, exact=True)
def spectral_subtraction(g: Graph, name: str, dtype: str) -> Result:
    x, bits = samples(g, dtype, (g.sampler.width(),)), g.sampler.between(8, 14)
    even, odd, floor = (g.sampler.between(0, 1 << bits) for _ in range(3))
    settings = {
        "smoothing": even,
        "one_minus_smoothing": (1 << bits) - even,
        "alternate_smoothing": odd,
        "alternate_one_minus_smoothing": (1 << bits) - odd,
        "min_signal_remaining": floor,
        "spectral_subtraction_bits": bits,
        "smoothing_bits": g.sampler.between(0, 10),
        "clamping": g.sampler.chance(),
    }
    return custom(g, name, [x], g.like(x), g.like(x), num_channels=x.shape[0], **settings)


@recipe("SignalPCAN", "uint32", SHARE, exact=True)
def pcan(g: Graph, name: str, dtype: str) -> Result:
    x = samples(g, dtype, (g.sampler.width(),))
    curve = g.constant(g.sampler.rng.integers(-2000, 12000, 125), "int16")
    inputs = [x, samples(g, dtype, x.shape), curve]
    return custom(g, name, inputs, g.like(x), snr_shift=g.sampler.between(0, 20))


@recipe("SignalFilterBankLog", "uint32", SHARE, exact=True)
def log(g: Graph, name: str, dtype: str) -> Result:
    x = samples(g, dtype, (8 * g.sampler.width(),))
    shift, scale = g.sampler.between(0, 4), g.sampler.pick(64, 1600, g.sampler.between(1, 4000))
    y = g.tensor("int16", x.shape)
    return custom(g, name, [x], y, input_correction_bits=shift, output_scale=scale)
