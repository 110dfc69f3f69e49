"""The oracle must be able to fail: `python -m unittest discover conformance/oracle/tests`."""

import os
import tarfile
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from goldcrest_oracle import layers
from goldcrest_oracle.case import Case
from goldcrest_oracle.check import check
from goldcrest_oracle.generate import generate
from goldcrest_oracle.graph import Graph
from goldcrest_oracle.isolate import isolated
from goldcrest_oracle.judge import Disputed, Refused, judge
from goldcrest_oracle.recipes import RECIPES
from goldcrest_oracle.sampler import Sampler
from goldcrest_oracle.stored import built_case
from goldcrest_oracle.strength import Weak, require_strong
from goldcrest_oracle.tensor import Quant, Tensor


def dense() -> Graph:
    g = Graph(Sampler(0))
    g.finish(layers.dense(g, g.input("int8", (1, 8)), 4))
    return g


def damage() -> list:
    os.environ["DAMAGED"] = "yes"
    return []


def die_if_damaged() -> list:
    return os.abort() if "DAMAGED" in os.environ else []


class OracleTest(unittest.TestCase):
    def test_a_wrong_last_bit_fails_loose_or_packed(self) -> None:
        case = judge(dense(), "")
        with TemporaryDirectory() as name:
            root = Path(name)
            case.write(root / "right")
            case.outputs[0][-1, 0, -1] ^= 1
            case.write(root / "wrong")
            with tarfile.open(root / "pack.tar.gz", "w:gz") as pack:
                pack.add(root / "wrong", "wrong")
            self.assertEqual(check([root], 1), {"confirmed by tflm": 1, "failed": 2})

    def test_a_crash_is_a_refusal(self) -> None:
        self.assertEqual(isolated(os.abort), "died with SIGABRT")

    def test_a_child_that_an_earlier_call_damaged_is_replaced(self) -> None:
        self.assertEqual(isolated(damage), [])
        self.assertEqual(isolated(die_if_damaged), [])

    def test_a_constant_or_saturated_output_is_weak(self) -> None:
        def case(values: list[int], atol: int = 0) -> Case:
            return Case(b"", [], [np.array([values], np.int8)], "numpy", "", atol)

        for strong in (case([3, 4, 5]), case([0] * 9 + [7]), case([-128, 127, 126])):
            require_strong(strong)
        for weak in (case([3, 4, 5], 1), case([0] * 10 + [7]), case([-128, 127, 126], 1)):
            self.assertRaises(Weak, require_strong, weak)

    def test_a_weak_graph_is_drawn_again(self) -> None:
        def softmax(g: Graph, classes: int) -> Tensor:
            return layers.bounded(g, "SOFTMAX", g.input("int8", (4, classes)))

        classes = iter([1, 1, 5])
        case = built_case("", lambda g: softmax(g, next(classes)), "")
        self.assertEqual(case.outputs[0].shape[-1], 5)

        with TemporaryDirectory() as name:
            tally = generate(Path(name), 0, range(30), "arg_max_uint8", 1)
            self.assertGreater(tally["weak and drawn again"], 0)
            outputs = [np.load(path) for path in Path(name).glob("*/output_0.npy")]
            self.assertEqual([output.min() < output.max() for output in outputs], [True] * 30)

    def test_an_unknown_operator_is_refused(self) -> None:
        g = Graph(Sampler(0))
        x = g.input("float32", (4,))
        g.finish(g.apply("Unheard", [x], g.like(x)))
        self.assertRaises(Refused, judge, g, "")

    def test_a_peer_that_is_wrong_is_disputed(self) -> None:
        g = Graph(Sampler(0))
        x = g.feed(g.tensor("int8", (32,), Quant.of(0.05)))
        g.finish(g.apply("RELU6", [x], g.tensor("int8", x.shape, Quant.of(0.025, -128))))
        self.assertRaises(Disputed, judge, g, "")

    def test_every_recipe_is_determined_by_its_seed(self) -> None:
        for recipe in RECIPES:
            first, second = Graph(Sampler(1)), Graph(Sampler(1))
            for g in (first, second):
                g.finish(recipe.build(g, recipe.operator, recipe.dtype))
            self.assertEqual(first.to_bytes(), second.to_bytes(), recipe.name)
