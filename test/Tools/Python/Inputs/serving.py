"""rocmlir.Model as a server uses it, on host arrays and on the simulated HIP library."""

import contextlib
import ctypes
import os
import pickle
import shutil
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import rocmlir
import served
from encoder import Builder
from numpy.testing import assert_array_equal, assert_equal
from rocmlir import _model
from served import compute, make_inputs

if "ROCMLIR_HIP_LIBRARY" in os.environ:
    from hip_arrays import DeviceArray, hip, upload

TESTS = Path(__file__).absolute().parents[3]


def count_packages():
    return len(list(rocmlir.cache_folder().glob("*.rpk")))


def compile_package(*flags):
    command = ["rocmlir-model", "compile", "m.onnx", "--arch=gfx942", "--quiet", "-o", "m.rpk"]
    subprocess.run([*command, *flags], check=True)
    return "m.rpk"


class Case(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.model = self.enterContext(rocmlir.Model(served.write("m.onnx")))


class Host(Case):
    def check(self, model, inputs):
        assert_equal(model(inputs), compute(inputs))

    def test_one_package_serves_every_size_folder_and_order(self):
        before, steps = count_packages(), []
        os.mkdir("elsewhere")
        model = rocmlir.Model(shutil.copy("m.onnx", "elsewhere"), progress=steps.append)
        for shape in (1, 1), (3, 7), (2, served.LONGEST):
            self.check(model, dict(reversed(make_inputs(*shape).items())))
        self.assertEqual((count_packages(), steps), (before, []))

    def test_it_compiles_when_it_is_made(self):
        before, steps = count_packages(), []
        rocmlir.Model(served.write("other.onnx", (1, 2)), progress=steps.append)
        self.assertEqual(count_packages(), before + 1)
        self.assertRegex(steps[0], "reading .*other.onnx")
        Path("bad.onnx").write_bytes(onnx.ModelProto(ir_version=10).SerializeToString())
        self.assertRaises(rocmlir.CompileError, rocmlir.Model, "bad.onnx", progress=steps.append)

    def test_ports(self):
        (ids, x), (y, total) = self.model.inputs, self.model.outputs
        self.assertEqual([ids[:2], x[:2]], [("ids", "i64"), ("x", "f32")])
        self.assertEqual([axis.name for axis in total.shape], ["batch", "length"])
        self.assertEqual((y.shape[1].most, y.shape[2]), (served.LONGEST, served.WIDTH))

    def test_any_integer_type(self):
        fixed = rocmlir.Model(compile_package("--dim=batch=2", "--dim=length=3"))
        for model in self.model, fixed:
            for dtype in "int8", "uint8", "int16", "uint16", "int32", "uint32", "uint64":
                inputs = make_inputs(2, 3, dtype)
                inputs["ids"][0, 0] = -2 if dtype[0] == "i" else 2
                self.check(model, inputs)
            for dtype, bad in ("uint8", 255), ("int64", 2**32 + 1), ("int16", -11):
                inputs = make_inputs(2, 3, dtype)
                inputs["ids"][1, 1] = bad
                message = f"^element 4 of 'ids' is {bad}, outside its valid range of -10 to 9"
                self.assertRaisesRegex(rocmlir.Error, message, model, inputs)
            self.check(model, make_inputs(2, 3))

    def test_chosen_outputs_and_strided_arrays(self):
        inputs = make_inputs(3, 4)
        inputs["x"] = np.asfortranarray(inputs["x"])
        right, frame = compute(inputs), np.full((3, 8), 7, "f")
        assert_equal(self.model(inputs, outputs=["total"]), {"total": right["total"]})
        out = {"total": frame[:, ::2]}
        self.assertIs(self.model(inputs, out=out)["total"], out["total"])
        assert_array_equal(frame[:, ::2], right["total"])
        assert_array_equal(frame[:, 1::2], 7)

    def test_errors_leave_it_usable(self):
        good = make_inputs(2, 3)
        for error, message, inputs, options in [
            (ValueError, "length is 41 in '.*at most 40", make_inputs(1, 41), {}),
            (ValueError, "'x' is 2x4x16.*3 in 'ids'", good | {"x": make_inputs(2, 4)["x"]}, {}),
            (ValueError, "'ids' is 6,", good | {"ids": good["ids"].ravel()}, {}),
            (TypeError, "'ids' must hold integers, not f32", good | {"ids": good["x"]}, {}),
            (TypeError, "no array is given for 'x'", {"ids": good["ids"]}, {}),
            (TypeError, "no input named 'z'", good | {"z": good["x"]}, {}),
            (ValueError, "no output named 'z'.*'y', 'total'", good, {"outputs": ["z"]}),
            (ValueError, "must be 2x3$", good, {"out": {"total": np.empty((3, 2), "f")}}),
            (TypeError, "must hold f32", good, {"out": {"total": np.empty((2, 3))}}),
        ]:
            with self.subTest(message):
                self.assertRaisesRegex(error, message, self.model, inputs, **options)
        self.check(self.model, good)

    def test_an_empty_past(self):
        b = Builder(17)
        past = b.input("past", onnx.TensorProto.FLOAT, [2, "past", 8])
        b.output("y", b("Concat", past, b.input("k", onnx.TensorProto.FLOAT, [2, 1, 8]), axis=1))
        onnx.save(b.finish(), "past.onnx")
        model, past = rocmlir.Model("past.onnx"), np.empty((2, 0, 8), "f")
        for step in range(3):
            past = model({"past": past, "k": np.full((2, 1, 8), step, "f")})["y"]
        assert_array_equal(past, np.broadcast_to(np.arange(3)[:, None], (2, 3, 8)))

    def test_packages(self):
        self.check(rocmlir.Model(compile_package()), make_inputs(2, 5))
        self.assertRaisesRegex(ValueError, "compiled already", rocmlir.Model, "m.rpk", fp16=True)
        self.assertRaisesRegex(ValueError, "for gfx942", rocmlir.Model, "m.rpk", arch="gfx950")
        old = rocmlir.Model(TESTS / "Frontend/Onnx/Inputs/unchecked-f16.rpk")
        assert_equal(old({"x": np.float32([[1, 2], [3, 4]])}), {"y0": [[12, 12], [28, 28]]})
        self.assertRaisesRegex(rocmlir.Error, "infinity", old, {"x": np.full((2, 2), 4e4, "f")})

    def test_a_tuning_database_is_known_by_its_contents(self):
        served.write("fixed.onnx", (2, 3))
        tune = ["rocmlir-model", "tune", "fixed.onnx", "--arch=gfx942", "--database=a.db"]
        subprocess.run([*tune, "--quiet"], check=True, stdout=subprocess.DEVNULL)
        rocmlir.Model("fixed.onnx")
        before = count_packages()
        for database in "a.db", shutil.copy("a.db", "b.db"):
            self.check(rocmlir.Model("fixed.onnx", database=database), make_inputs(2, 3))
            self.assertEqual(count_packages(), before + 1)

    def test_a_graph_that_needs_fixed_sizes(self):
        def fetch(tool, flags, *rest, fetch=_model.fetch):
            if not any(flag.startswith("--shape") for flag in flags):
                raise rocmlir.CompileError("it needs fixed sizes")
            return fetch(tool, flags, *rest)

        with mock.patch.object(_model, "fetch", fetch), mock.patch.object(_model, "KEPT_SHAPES", 2):
            model = rocmlir.Model("m.onnx")
            for batch in 1, 2, 3:
                self.check(model, make_inputs(batch, 2))
        self.assertEqual(len(model._runners), 2)
        self.assertEqual(model.inputs[0].shape, (3, 2))

    def test_threads_copies_and_closing(self):
        requests = [make_inputs(n % 3 + 1, n + 1) for n in range(8)]
        with ThreadPoolExecutor(4) as pool:
            assert_equal(list(pool.map(self.model, requests)), [compute(r) for r in requests])
        copy = pickle.loads(pickle.dumps(self.model))
        self.model.close()
        self.assertRaisesRegex(ValueError, "closed", self.model, requests[0])
        self.check(copy, requests[0])


def make_stream():
    stream = ctypes.c_void_p()
    assert hip.hipStreamCreate(ctypes.byref(stream)) == 0
    return stream


def count_free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert hip.hipMemGetInfo(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value


class Request:
    """Device arrays for a call. With `shift`, none of them is aligned."""

    def __init__(self, batch, length, dtype=np.int64, shift=0):
        def place(array):
            return upload(np.zeros(array.size + shift, array.dtype))[shift:].reshape(array.shape)

        values = make_inputs(batch, length, dtype)
        self.inputs = {name: place(array) for name, array in values.items()}
        self.out = {name: place(array.astype("f")) for name, array in compute(values).items()}
        for name, array in values.items():
            self.inputs[name][...] = array

    def send(self, model, stream):
        inputs, out = (
            {name: DeviceArray(view) for name, view in side.items()}
            for side in (self.inputs, self.out)
        )
        model(inputs, out=out, stream=stream.value)

    def check(self):
        assert_equal(self.out, compute(self.inputs))


class Device(Case):
    def capture(self, model, *requests):
        stream, graph, executable = make_stream(), ctypes.c_void_p(), ctypes.c_void_p()
        self.assertEqual(hip.hipStreamBeginCapture(stream, 0), 0)
        try:
            for request in requests:
                request.send(model, stream)
        finally:
            self.assertEqual(hip.hipStreamEndCapture(stream, ctypes.byref(graph)), 0)
        hip.hipGraphInstantiateWithFlags(ctypes.byref(executable), graph, ctypes.c_uint64(0))
        return lambda: self.assertEqual(hip.hipGraphLaunch(executable, stream), 0)

    def test_a_graph_outlives_larger_calls(self):
        captured = Request(2, 3, np.int32), Request(3, 9, shift=1)
        replay = self.capture(self.model, *captured)
        assert_array_equal(captured[0].out["y"], 0)
        Request(8, 30).send(self.model, make_stream())
        captured[0].inputs["ids"][...] = 5
        replay()
        self.model.wait()
        for request in captured:
            request.check()
        captured[0].inputs["ids"][1, 2] = 77
        replay()
        self.assertRaisesRegex(rocmlir.Error, "element 5 of 'ids' is 77", self.model.wait)

    def test_a_bad_id_is_reported_once_and_later(self):
        bad, good, stream = Request(2, 3, np.int32), Request(1, 4), make_stream()
        bad.inputs["ids"][0, 1] = 10
        for report in self.model.wait, lambda: good.send(self.model, stream):
            bad.send(self.model, stream)
            self.assertRaisesRegex(rocmlir.Error, "earlier call, element 1 of 'ids' is 10", report)
            good.send(self.model, stream)
            self.model.wait()
            good.check()

    def test_a_bad_id_reaches_the_thread_that_sent_it(self):
        bad = Request(2, 3, np.int32)
        bad.inputs["ids"][0, 1] = 10
        bad.send(self.model, make_stream())
        with ThreadPoolExecutor(1) as other:
            self.assertRaisesRegex(rocmlir.Error, "is 10", other.submit(self.model.wait).result)
            other.submit(self.model.wait).result()
        self.assertRaisesRegex(rocmlir.Error, "is 10", self.model.wait)
        self.model.wait()

    def test_a_package_that_checks_on_the_host(self):
        model = rocmlir.Model(compile_package("--dim=batch=2", "--dim=length=3"))
        request = Request(2, 3, np.int16)
        request.send(model, make_stream())
        request.check()
        self.assertRaisesRegex(rocmlir.Error, "--serving", self.capture, model, request)
        request.inputs["ids"][0, 0] = 10
        self.assertRaisesRegex(rocmlir.Error, "^element 0", request.send, model, make_stream())

    def test_memory_follows_the_largest_request_and_is_freed(self):
        requests = [Request(4, 20), *(Request(n % 4 + 1, n + 1) for n in range(12))]
        before, held = count_free_bytes(), set()
        with rocmlir.Model("m.onnx") as model:
            for request in requests:
                request.send(model, stream := make_stream())
                hip.hipStreamDestroy(stream)
                request.check()
                held.add(before - count_free_bytes())
            self.assertEqual(len(held), 1)
            self.assertGreater(held.pop(), model.workspace_bytes)
            self.capture(model, requests[1])
        self.assertEqual(count_free_bytes(), before)

    def test_threads(self):
        requests = [Request(n % 3 + 1, n + 1) for n in range(8)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda request: request.send(self.model, make_stream()), requests))
        self.model.wait()
        for request in requests:
            request.check()

    def test_errors(self):
        ids, x = map(upload, make_inputs(2, 2).values())
        good = {"ids": DeviceArray(ids), "x": DeviceArray(x)}
        for message, inputs, out in [
            ("'ids' must be row-major", good | {"ids": DeviceArray(ids.T)}, None),
            ("different devices", good | {"ids": ids}, None),
            ("'y' shares memory with 'x'", good, {"y": good["x"]}),
        ]:
            self.assertRaisesRegex(ValueError, message, self.model, inputs, out=out)


class BusyDevice(Case):
    """No call ever seems to have ended."""

    def test_each_stream_in_use_has_a_workspace_up_to_a_limit(self):
        request, first = Request(2, 5), make_stream()
        request.send(self.model, first)
        one, counts = self.model.workspace_bytes, []
        for stream in first, *(make_stream() for _ in range(9)):
            request.send(self.model, stream)
            counts.append(self.model.workspace_bytes / one)
        self.assertEqual(counts, [1, 2, 3, 4, 5, 6, 7, 8, 8, 8])
        request.check()


class Graphs(Case):
    """The library logs each graph that it runs."""

    def count_graphs(self, request, calls, stream=None):
        """For each call, with other values in the same arrays."""
        counts, stream = [], stream or make_stream()
        for _ in range(calls):
            for name, values in make_inputs(*request.inputs["ids"].shape).items():
                request.inputs[name][...] = values
            with tempfile.TemporaryFile("w+") as log:
                saved = os.dup(2)
                os.dup2(log.fileno(), 2)
                try:
                    request.send(self.model, stream)
                finally:
                    os.dup2(saved, 2)
                    os.close(saved)
                log.seek(0)
                counts.append(log.read().count("replay a graph"))
            request.check()
        return counts

    def test_a_call_that_repeats_is_replayed(self):
        first, second = Request(3, 9), Request(2, 5)
        self.assertEqual(self.count_graphs(first, 3), [0, 1, 1])
        self.assertEqual(self.count_graphs(second, 1), [0])
        self.assertEqual(self.count_graphs(first, 1), [1])
        self.assertEqual(self.count_graphs(second, 3), [0, 1, 1])
        self.assertEqual(self.count_graphs(Request(2, 5), 1), [0])

    def test_a_replay_reports_a_bad_id(self):
        request = Request(2, 3)
        self.assertEqual(self.count_graphs(request, 2), [0, 1])
        request.inputs["ids"][0, 1] = 10
        request.send(self.model, make_stream())
        self.assertRaisesRegex(rocmlir.Error, "element 1 of 'ids' is 10", self.model.wait)


class BusyGraphs(Case):
    count_graphs = Graphs.count_graphs

    def test_a_graph_that_may_be_running_is_kept(self):
        first, second, stream = Request(3, 9), Request(2, 5), make_stream()
        self.assertEqual(self.count_graphs(first, 2, stream), [0, 1])
        self.assertEqual(self.count_graphs(second, 3, stream), [0, 0, 0])
        self.assertEqual(self.count_graphs(first, 1, stream), [1])


class FineGrainedMemory(Case):
    count_graphs = Graphs.count_graphs

    def test_launches_that_need_copies_are_not_replayed(self):
        self.assertEqual(self.count_graphs(Request(3, 9), 3), [0, 0, 0])


unittest.main()
