import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import graphcc
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

PAIR = {"a": ("float32", ["n"]), "b": ("int32", ["n"])}
PAIR_NODES = [("negate", ["a"], "c"), ("add", ["b", "b"], "d")]


def test_sizes_follow_the_inputs_in_few_compilations(dense, check):
    model = graphcc.load(dense)
    for rows in [*range(1, 300, 7), 3, 1, 1000, 2]:
        check(model, rows)
    assert model.compilations <= 5
    check(model, 0)


def test_bounds_hold(dense, check):
    model = graphcc.load(dense, dim={"batch": (1, 8)}, threads=2)
    for rows in (8, 1, 5, 8):
        check(model, rows)
    with pytest.raises(graphcc.InputError, match="compiled for 1..8"):
        check(model, 9)
    assert model.compilations == 1


def test_inputs_by_name_and_several_outputs(graph):
    model = graphcc.load(graph(PAIR, PAIR_NODES, ["c", "d"]))
    for c, d in (model([1, 2], [3, 4]), model(b=[3, 4], a=[1, 2]), model([1, 2], b=[3, 4])):
        assert_array_equal(c, np.float32([-1, -2]), strict=True)
        assert_array_equal(d, np.int32([6, 8]), strict=True)
    for inputs, named, message in [
        (([1],), {}, "the inputs are"),
        (([1], [1], [1]), {}, "the inputs are"),
        (([1],), {"z": [1]}, "inputs to name"),
        (([1], [2**40]), {}, "cannot hold"),
        (([1], [0.5]), {}, "must be int32"),
        ((["x"], [1]), {}, "must be float32"),
        (([1], [1, 2]), {}, "must be"),
        (([[1]], [[1]]), {}, "must be"),
    ]:
        with pytest.raises(graphcc.InputError, match=message):
            model(*inputs, **named)


def test_other_layouts_and_widths(dense, w):
    model, x = graphcc.load(dense), np.arange(96, dtype=np.float32).reshape(2, 48)
    misaligned = np.frombuffer(b" " + x.tobytes(), np.float32, offset=1).reshape(2, 48)
    expected = model(x)
    for form in (
        np.asfortranarray(x),
        x.repeat(2, 1)[:, ::2],
        x.astype(">f4"),
        np.float64(x),
        misaligned,
    ):
        assert_array_equal(model(form), expected)


def test_errors_have_the_library_s_message(dense, graph, tmp_path):
    with pytest.raises(graphcc.InputError, match="none.onnx: cannot read"):
        graphcc.load(tmp_path / "none.onnx")
    with pytest.raises(graphcc.UsageError, match="thread"):
        graphcc.load(dense, thread=2)
    with pytest.raises(graphcc.InputError, match="nothing"):
        graphcc.load(graph({"x": ("float32", [2])}, [("nothing", ["x"], "y")], ["y"]))


def test_sizes_from_data_get_room(graph):
    model = graphcc.load(
        graph(
            {"n": ("int64", [])},
            [("onnx.Range", ["zero", "n", "one"], "y")],
            ["y"],
            {"zero": np.int64(0), "one": np.int64(1)},
        )
    )
    for count in (5, 0, 7, 20000, 3):
        assert_array_equal(model(count), np.arange(count))
    assert model.compilations <= 3


def test_an_input_that_picks_an_axis_is_followed(graph):
    inputs = {"x": ("float32", [2, 3]), "axes": ("int64", [1])}
    model = graphcc.load(graph(inputs, [("onnx.ReduceSum", ["x", "axes"], "y")], ["y"]))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for axis in (0, 1, 0):
        assert_array_equal(model(x, np.array([axis])), x.sum(axis, keepdims=True))


def test_tile_takes_its_types_from_the_inputs(tmp_path):
    (tmp_path / "twice.tile").write_text("function (A) -> (B) { B = A + A; }")
    model = graphcc.load(tmp_path / "twice.tile")
    for x in (np.float32([1, 2]), np.int64([[3]]), np.float32([4, 5])):
        assert_array_equal(model(x), 2 * x, strict=True)


def test_state(graph):
    inputs = {"x": ("float32", [2]), "h": ("float32", [2])}
    model = graphcc.load(
        graph(inputs, [("add", ["x", "h"], "next"), ("negate", ["next"], "y")], ["y", "next"]),
        state={"h": "next"},
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model, [np.float32([1, 2])] * 200))
    assert_array_equal(model.state["h"], [200, 400])
    model.state["h"][:] = 1
    assert_array_equal(model([1, 2]), [-2, -3])
    model.reset()
    assert_array_equal(model([1, 2]), [-1, -2])


def test_a_state_grows_and_goes_back(graph):
    inputs = {"x": ("float32", ["n"]), "old.0": ("float32", ["past"])}
    nodes = [("concatenate", ["old.0", "x"], "new.0", {"axis": 0}), ("sum", ["new.0"], "y")]
    model = graphcc.load(
        graph(inputs, nodes, ["y", "new.0"]), state="old.*=new.*", dim={"n": (1, 4), "past": (0, 8)}
    )
    assert (model([1, 2]), model([4])) == (3, 7)
    model.rewind(1)
    assert model([8]) == 9
    with pytest.raises(graphcc.UsageError):
        model.rewind(3)


def test_random_draws_go_on_when_sizes_change(graph):
    model = graphcc.load(
        graph({"x": ("float32", ["n"])}, [("onnx.RandomUniformLike", ["x"], "y")], ["y"])
    )
    draws = np.concatenate([model(np.zeros(count)) for count in (3, 5, 3, 40)])
    assert len(set(draws)) == 51


def test_a_stream(graph):
    kernel = np.float32([[[1, 10, 100]]])
    path = graph(
        {"x": ("float32", [1, 1, "time"])},
        [("onnx.Conv", ["x", "k"], "y", {"pads": [1, 1]})],
        ["y"],
        {"k": kernel},
    )
    x, model = np.arange(1, 21, dtype=np.float32)[None, None], graphcc.load(path, stream="time")
    pieces = np.concatenate([model(part) for part in np.split(x, [3, 4, 15], -1)], -1)
    assert model.delays == [1]
    assert_array_equal(pieces[..., 1:], graphcc.load(path)(x)[..., :-1])


def test_gradients_and_constants(graph):
    inputs = {"x": ("float32", ["n"]), "a": ("float32", [])}
    path = graph(inputs, [("multiply", ["x", "a"], "y")], ["y"])
    assert_array_equal(graphcc.load(path, grad="x", const={"a": 3})([1, 2]), [[3, 6], [3, 3]])
    assert graphcc.load(path, vjp="a")([1, 2], 3, [10, 100])[1] == 210


def test_quantize_and_profile(dense, w):
    samples = np.random.default_rng(1).standard_normal((64, 48))
    model = pickle.loads(pickle.dumps(graphcc.load(dense).quantize(samples)))
    assert 0 < model.losses[-1].total_error < 0.05
    assert_allclose(model(samples), np.maximum(samples @ w, 0), atol=0.5)
    kernels = model.profile(samples)
    assert any(kernel.kind.startswith("integer") and kernel.seconds > 0 for kernel in kernels)


def test_emit(dense, tmp_path):
    with pytest.raises(graphcc.InputError, match='"batch" is open'):
        graphcc.load(dense).emit(tmp_path / "net.c")
    graphcc.load(dense, dim={"batch": (1, 8)}).emit(tmp_path / "net.c")
    assert "NET_DIM_BATCH_MAX 8" in (tmp_path / "net.h").read_text()
    subprocess.run(["cc", "-fsyntax-only", tmp_path / "net.c"], check=True)


def test_it_shows_itself(graph):
    path = graph({"<x&": ("float32", ["n"])}, [("exp", ["<x&"], "y")], ["y"])
    assert "input  <x&: float32[n]" in repr(graphcc.load(path))
    model = graphcc.load(path, dim={"n": 3})
    assert "output y: float32[3]" in repr(model) and "of workspace" in repr(model)
    assert "input <x&" in "".join(ElementTree.fromstring(model._repr_svg_()).itertext())


def test_threads_share_a_model(dense, check):
    model = graphcc.load(dense, threads=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: check(model, rows), [1, 70, 5, 300, 17] * 20))


def test_other_threads_run_during_a_call(graph):
    model = graphcc.load(
        graph({"x": ("float32", [700, 700])}, [("matmul", ["x", "x"], "y")], ["y"])
    )
    x = np.ones((700, 700), np.float32)
    model(x)
    program, seen = model._current(), threading.Event()

    def watch():  # a context is out, and this thread runs, only while a call is in the library
        while not program.idle.empty():
            time.sleep(0)
        seen.set()

    threading.Thread(target=watch, daemon=True).start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        assert any(model(x) is not None and seen.is_set() for _ in range(300))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes(dense, tmp_path, method):
    graphcc.load(dense).save(tmp_path / "saved.json")
    model, x = graphcc.load(tmp_path / "saved.json", threads=2), np.ones((3, 48), np.float32)
    expected, data = model(x), pickle.dumps(model)
    (tmp_path / "saved.json").unlink()
    (tmp_path / "saved.safetensors").unlink()
    processes = multiprocessing.get_context(method)
    results = processes.Queue()
    given = model if method == "fork" else pickle.loads(data)
    child = processes.Process(target=answer, args=(given, x, results))
    child.start()
    assert_array_equal(results.get(timeout=120), expected)
    child.join()


def answer(model, x, results):
    results.put(model(x))


def test_a_session(graph):
    options = graphcc.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    data = graph(PAIR, PAIR_NODES, ["c", "d"]).read_bytes()
    session = graphcc.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    assert session.get_inputs() == [("a", "tensor(float)", ["n"]), ("b", "tensor(int32)", ["n"])]
    feed = {"b": np.int32([3]), "a": np.float32([1])}
    assert session.run(None, feed) == [-1, 6] and session.run(["d"], feed) == [6]
    for names, wrong in ((["e"], feed), (None, {"a": feed["a"]}), (None, feed | {"z": 1})):
        with pytest.raises(graphcc.InputError):
            session.run(names, wrong)
