"""rocmlir.Model on PyTorch's streams and graphs. It needs a GPU, and runs as a script too."""

import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.testing import assert_equal

sys.path.append(str(Path(__file__).absolute().parents[4] / "benchmarks"))
import rocmlir
import served

# About a second.
LONG_SLEEP = 2_000_000_000


def upload(batch, length, dtype=np.int64):
    values = served.make_inputs(batch, length, dtype)
    inputs = {name: torch.from_numpy(array).cuda() for name, array in values.items()}
    torch.cuda.synchronize()
    return inputs


def download(tensors):
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def check(inputs, outputs):
    assert_equal(download(outputs), served.compute(download(inputs)))


class Serving(unittest.TestCase):
    def setUp(self):
        self.path = served.write(f"{self.enterContext(tempfile.TemporaryDirectory())}/m.onnx")
        self.model = self.enterContext(rocmlir.Model(self.path))

    def test_types_of_ids_and_host_arrays(self):
        for dtype in np.int64, np.int32, np.uint8:
            inputs = upload(3, 7, dtype)
            check(inputs, self.model(inputs))
            assert_equal(self.model(download(inputs)), served.compute(download(inputs)))

    def test_out_and_unaligned_rows(self):
        inputs = {name: tensor[1:] for name, tensor in upload(4, 5, np.int32).items()}
        frame = torch.full((5, 5), 7.0, device="cuda")
        results = self.model(inputs, out={"total": frame[1:4]})
        self.assertEqual(results["total"].data_ptr(), frame[1].data_ptr())
        check(inputs, results)
        self.assertTrue((frame[::4] == 7).all())

    def test_a_call_is_queued_behind_its_stream(self):
        inputs, stream = upload(2, 9), torch.cuda.Stream()
        with torch.cuda.stream(stream):
            out = self.model(inputs)
            inputs["ids"].fill_(1)
            torch.cuda._sleep(LONG_SLEEP)
            inputs["ids"].fill_(3)
            self.model(inputs, out=out)
            self.assertFalse(stream.query())
        self.model.wait()
        check(inputs, out)

    def test_threads_and_streams(self):
        def serve(inputs):
            with torch.cuda.stream(torch.cuda.Stream()):
                return [self.model(inputs) for _ in range(30)]

        requests = [upload(16 * n + 1, 40 - n) for n in range(12)]
        with ThreadPoolExecutor(6) as pool:
            results = list(pool.map(serve, requests))
        self.model.wait()
        for inputs, repeats in zip(requests, results, strict=True):
            for outputs in repeats:
                check(inputs, outputs)

    def test_a_graph_of_the_first_call_outlives_larger_ones(self):
        inputs, graph = upload(2, 9, np.int32), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = self.model(inputs)
        self.model(upload(64, 40))
        for value in 4, 8:
            inputs["ids"].fill_(value)
            graph.replay()
            check(inputs, outputs)
        inputs["ids"][1, 0] = 77
        graph.replay()
        self.assertRaisesRegex(rocmlir.Error, "element 9 of 'ids' is 77", self.model.wait)

    def test_a_bad_id(self):
        bad, good = upload(2, 3, np.int32), upload(2, 3)
        bad["ids"][0, 1] = 10
        for report in self.model.wait, lambda: self.model(good):
            self.model(bad)
            torch.cuda.synchronize()
            self.assertRaisesRegex(rocmlir.Error, "element 1 of 'ids' is 10", report)
            check(good, self.model(good))
        self.assertRaisesRegex(rocmlir.Error, "^element 1", self.model, download(bad))

    def test_closing_frees_the_memory(self):
        inputs = upload(8192, 40)
        out = self.model(inputs, outputs=["total"])
        held, before = self.model.workspace_bytes, torch.cuda.mem_get_info()[0]
        self.assertGreater(held, 16 << 20)
        self.model.close()
        self.assertGreaterEqual(torch.cuda.mem_get_info()[0] - before, held - (4 << 20))
        assert_equal(download(out)["total"], served.compute(download(inputs))["total"])


unittest.main()
