# SPDX-License-Identifier: MIT
"""What ONNX leaves open, and nodes that must be refused."""

import numpy as np
import pytest

from tools.models.builder import GraphBuilder

INT64 = np.iinfo(np.int64)


def one_node(op, *arrays, **attributes):
    graph = GraphBuilder(opset=21)
    feed = {f"input_{index}": np.asarray(array) for index, array in enumerate(arrays)}
    inputs = [graph.input(name, array.shape, array.dtype) for name, array in feed.items()]
    outputs = graph.node_with_outputs(op, 1 + (op == "TopK"), *inputs, name="subject", **attributes)
    return graph.model(*outputs), feed


def floats(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "arrays", "attributes", "expected"),
    [
        ("Div", [[7, INT64.min], [0, -1]], {}, [0, INT64.min]),
        ("Mod", [[7, INT64.min], [0, -1]], {}, [0, 0]),
        ("Add", [[INT64.max], [1]], {}, [INT64.min]),
        ("Cast", [np.float32([np.nan, 1e20, -1e20])], {"to": 6}, [0, 2**31 - 1, -(2**31)]),
        ("Cast", [[np.nan, 1e30, -np.inf]], {"to": 7}, [0, INT64.max, INT64.min]),
        ("ArgMax", [np.float32([[1] * 8, [np.nan] * 8, [2] * 8])], {}, [[1] * 8]),
        ("ArgMin", [np.float32([[1] * 8, [np.nan] * 8, [0] * 8])], {}, [[2] * 8]),
        ("ArgMax", [np.float32([1, np.nan, 2])], {}, [1]),
        ("ArgMax", [np.float32([np.inf, -np.inf, np.inf])], {}, [0]),
        ("ReduceMax", [np.float32([[-np.inf, np.inf], [1, 2]]), [1]], {}, [[np.inf], [2]]),
        ("Slice", [[1, 2, 3], [INT64.max], [INT64.min], [0], [INT64.min]], {}, [3]),
        ("Range", [INT64.min, INT64.max, INT64.max], {}, [INT64.min, -1, INT64.max - 1]),
        ("Pad", [[1, 2, 3], [5, 0]], {"mode": "reflect"}, [2, 1, 2, 3, 2, 1, 2, 3]),
        ("Pad", [[1, 2, 3], [-4, 3]], {}, [0, 0]),
    ],
)
def test_extreme_values(accel, op, arrays, attributes, expected):
    assert accel.run(*one_node(op, *arrays, **attributes))[0].tolist() == expected


@pytest.mark.parametrize(
    ("op", "arrays", "attributes", "message"),
    [
        ("Gather", [floats(3), [3]], {}, "index 3 is out of range for a size of 3"),
        ("GatherND", [floats(2, 2), [[0, -3]]], {}, "index -3 is out of range"),
        ("GatherElements", [floats(2, 2), [[0, 0, 0]]], {}, "do not fit"),
        ("ScatterND", [floats(2), [[2]], floats(1)], {}, "index 2 is out of range"),
        ("ScatterElements", [floats(2), [0], floats(2)], {}, "must be 1"),
        ("Add", [floats(2), floats(3)], {}, "shapes 2 and 3 do not broadcast"),
        ("Add", [floats(2), [1, 2]], {}, "is int64, but must be float32"),
        ("Reshape", [floats(6), [4, -1]], {}, "shape 6 cannot become 4x?"),
        ("Expand", [floats(1), [2**40, 2**40]], {}, "too large"),
        ("Slice", [floats(3), [0], [3], [0], [0]], {}, "a step is 0"),
        ("Pad", [floats(3), [-2, -2]], {}, "crop more than all"),
        ("TopK", [floats(3), [4]], {}, "k is 4 for shape 3"),
        ("Transpose", [floats(2, 2)], {"perm": [0, 0]}, "axis 0 is named twice"),
        ("Conv", [floats(1, 3, 4, 4), floats(2, 2, 1, 1)], {}, "3 channels"),
        ("Conv", [floats(1, 1, 2, 2), floats(1, 1, 3, 3)], {}, "too small for a window of 3"),
        ("MaxPool", [floats(1, 1, 4)], {"kernel_shape": [2], "strides": [0]}, "strides has 0"),
        ("Einsum", [floats(2, 3)], {"equation": "ijk->i"}, "does not fit"),
        ("RoiAlign", [floats(1, 1, 2, 2), floats(1, 4), [1]], {}, "there is no image 1"),
        ("Multinomial", [floats(1, 2) * np.nan], {}, "not a distribution"),
    ],
)
def test_a_bad_node_is_named_with_the_cause(accel, op, arrays, attributes, message):
    model, feed = one_node(op, *arrays, **attributes)
    error = accel.fails("run", model, *accel.input_options(feed))
    assert message in error
    assert error.count(f"node 'subject' ({op})") == 1


def test_multinomial_follows_its_distribution_and_the_seed(accel):
    chances = np.float32([0.1, 0, 0.6, 0.3])
    with np.errstate(divide="ignore"):
        model, feed = one_node("Multinomial", np.log(chances)[None], sample_size=20000)
    first, again, other = (accel.run(model, feed, "--seed", seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert 1 not in first
    np.testing.assert_allclose(np.bincount(first[0]) / first.size, chances, atol=0.015)
    assert set(accel.run(model, feed, "--greedy")[0][0]) == {2}


def test_float16_casts_round_as_numpy_does(accel):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    wide = accel.run(*one_node("Cast", halves, to=1))[0]
    np.testing.assert_array_equal(wide, halves.astype(np.float32))
    # Just below, on and just above the tie between each half and the next.
    offsets = np.uint32([[0], [0xFFF], [0x1000], [0x1001]])
    values = (wide[np.isfinite(wide)].view(np.uint32) + offsets).view(np.float32)
    with np.errstate(over="ignore"):
        expected = values.astype(np.float16)
    np.testing.assert_array_equal(accel.run(*one_node("Cast", values, to=10))[0], expected)


@pytest.mark.parametrize(("op", "expected"), [("LpPool", [5]), ("MaxPool", [4, 1])])
def test_a_window_that_is_nearly_all_padding(accel, op, expected):
    graph, x, side = GraphBuilder(), np.float32([[[[3, 4], [0, 0]]]]), 2**21
    window = {"kernel_shape": [side] * 2, "pads": [side // 2 - 1] * 4}
    outputs = graph.node_with_outputs(op, len(expected), graph.input("x", x.shape), **window)
    assert [y.item() for y in accel.run(graph.model(*outputs), {"x": x})] == expected
