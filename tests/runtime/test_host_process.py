# SPDX-License-Identifier: MIT
"""The library neither hangs nor crashes the process that hosts it. Each script has its own."""

import textwrap

import onnx
import pytest

from tests.support.graphs import Graph
from tests.support.installed import run_python

# Python cannot load a library that is built with the sanitizers.
pytestmark = pytest.mark.slow

PRELUDE = """
import faulthandler, os, shutil, numpy as np, libaccel
faulthandler.dump_traceback_later(120, exit=True)
options = libaccel.SessionOptions()
options.intra_op_num_threads = 2
X = np.random.default_rng(0).standard_normal((3, 64, 8, 8), np.float32)

def answer(session, batch=1):
    return session.run(None, {"x0": X[:batch]})[0].tobytes()
"""


def run_script(folder, script):
    return run_python("-c", PRELUDE + textwrap.dedent(script), cwd=folder).split()


def write_model(accel, kind, name, seed):
    """It has large constants that are packed, and one that every run reads as it is."""
    g = Graph(seed=seed)
    x = g.Add(g.conv(g.data(1, 64, 8, 8, unknown=(0,)), 64, 64), g.random(64, 8, 8))
    model = g.model(g.MatMul(g.Flatten(x), g.random(4096, 80)))
    (folder := accel.folder / name).mkdir()
    if kind in ("onnx", "external"):
        onnx.save(
            model, folder / "model", save_as_external_data=kind == "external", location="data"
        )
    else:
        accel.compile(model, g.feed, "--snr", 1, target=kind).rename(folder / "model")


@pytest.mark.parametrize("kind", ["onnx", "odpu-2048"])
def test_a_session_that_has_run_works_in_forked_children(accel, kind):
    write_model(accel, kind, "a", 0)
    script = """
        import multiprocessing
        session = libaccel.InferenceSession("a/model", options)
        answer(session)

        def in_child(batch):
            return answer(session, batch)

        with multiprocessing.get_context("fork").Pool(2) as pool:
            theirs = pool.map(in_child, [1, 2, 3, 1])
        assert theirs == [answer(session, batch) for batch in [1, 2, 3, 1]]
    """
    run_script(accel.folder, script)


@pytest.mark.parametrize("kind", ["onnx", "external", "cpu", "odpu-2048"])
def test_an_open_model_keeps_its_answers_or_fails(accel, kind):
    write_model(accel, kind, "a", 0)
    write_model(accel, kind, "b", 1)
    script = """
        def overwrite(name):
            times = os.stat(f"open/{name}")
            shutil.copyfile(f"b/{name}", f"open/{name}")
            os.utime(f"open/{name}", ns=(times.st_atime_ns, times.st_mtime_ns))

        def truncate(name):
            os.truncate(f"open/{name}", 0)

        def replace(name):
            os.replace(shutil.copy(f"b/{name}", "new"), f"open/{name}")

        original = libaccel.InferenceSession("a/model")
        for change in overwrite, truncate, replace:
            shutil.copytree("a", "open", dirs_exist_ok=True)
            used, unused = (libaccel.InferenceSession("open/model") for _ in range(2))
            answer(used)
            for name in os.listdir("open"):
                change(name)
            assert answer(used) == answer(original)
            used.inspect()
            assert answer(unused, 2) == answer(original, 2)
            try:
                # A larger batch takes another form of the convolution's weights.
                assert answer(used, 3) == answer(original, 3)
                print("kept")
            except libaccel.Error as error:
                assert "overwritten" in str(error) and error.status == 5, error
                print("failed")
    """
    in_place = "failed" if kind in ("onnx", "external") else "kept"
    assert run_script(accel.folder, script) == [in_place, in_place, "kept"]


@pytest.mark.parametrize("kind", ["onnx", "external", "cpu"])
def test_a_file_may_be_truncated_while_it_is_opened(accel, kind):
    write_model(accel, kind, "a", 0)
    script = """
        import threading
        expected = answer(libaccel.InferenceSession("a/model"))
        largest = max(os.listdir("a"), key=lambda name: os.path.getsize(f"a/{name}"))
        for delay in np.linspace(0, 0.003, 60):
            shutil.copytree("a", "open", dirs_exist_ok=True)
            cutter = threading.Timer(delay, os.truncate, (f"open/{largest}", 100))
            cutter.start()
            try:
                assert answer(libaccel.InferenceSession("open/model")) == expected
            except libaccel.Error as error:
                assert "truncated" in str(error), error
            cutter.join()
        print("survived")
    """
    assert run_script(accel.folder, script) == ["survived"]


def test_a_model_may_have_more_data_files_than_the_process_has_descriptors(accel):
    g = Graph()
    x = g.data(1, 64, 8, 8)
    for _ in range(64):
        x = g.Tanh(g.Add(x, g.random(64, 8, 8)))
    path = accel.folder / "model"
    onnx.save(g.model(x), path, save_as_external_data=True, all_tensors_to_one_file=False)
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        print(len(answer(libaccel.InferenceSession("model"))))
    """
    assert run_script(accel.folder, script) == [str(g.feed["x0"].nbytes)]


@pytest.mark.parametrize(
    "interrupt",
    ["signal.raise_signal(signal.SIGINT)", "signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)"],
    ids=["in-a-fetch", "in-the-library"],
)
def test_ctrl_c_interrupts_compiling(accel, interrupt):
    write_model(accel, "onnx", "a", 0)
    (output := accel.folder / "out.accel").write_text("old")
    script = f"""
        import collections.abc, signal, threading
        for number in signal.SIGINT, signal.SIGVTALRM:
            signal.signal(number, signal.default_int_handler)

        class Samples(collections.abc.Sequence):
            def __len__(self):
                return 10000

            def __getitem__(self, index):
                assert threading.current_thread() is threading.main_thread()
                if index == 2:
                    {interrupt}
                return X[:1]

        try:
            libaccel.compile("a/model", "out.accel", Samples())
        except KeyboardInterrupt:
            print("interrupted", threading.active_count())
    """
    assert run_script(accel.folder, script) == ["interrupted", "1"]
    assert output.read_text() == "old"
