import signal
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "models/digits"
SMALL_MODELS = ROOT / "cli/tests/models"

# A shell's background job starts with Ctrl-C ignored. The test of an endless loop would then hang.
signal.signal(signal.SIGINT, signal.default_int_handler)


def export(name):
    with tarfile.open(ROOT / "conformance/exports.tar.gz") as archive:
        member = next(m for m in archive if m.name == f"{name}/model.tflite" and m.isfile())
        return archive.extractfile(member).read()


def noise(detail, samples=None):
    """Random values for an input, with a leading axis if there are several `samples`."""
    shape = [*([] if samples is None else [samples]), *detail["shape"]]
    reach = 1 if detail["dtype"] is np.float32 else 100
    values = np.random.default_rng(detail["index"]).uniform(-reach, reach, shape)
    return values.astype(detail["dtype"])


def run(net, value):
    net.set_tensor(net.get_input_details()[0]["index"], value)
    net.invoke()
    return net.get_tensor(net.get_output_details()[0]["index"])


def command(*arguments):
    """Runs the `goldcrest` that was installed beside this Python."""
    program = Path(sys.executable).with_name("goldcrest")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


class TestCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
