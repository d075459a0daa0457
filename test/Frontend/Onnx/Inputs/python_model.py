"""A Model is identified by the content of all that it reads, and makes the package's checks."""

import contextlib
import os
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import rocmlir
from rocmlir import _model
from small_models import ModelTest, save_model


def ones(rows):
    return {"x": np.ones((rows, 16), "f")}


def export(weight):
    """Only the bytes of the external data change: no name, size or time."""
    data = Path("weights/w.bin")
    data.parent.mkdir(exist_ok=True)
    data.unlink(missing_ok=True)
    storage = {"save_as_external_data": True, "location": str(data), "size_threshold": 0}
    save_model(
        lambda b, x: b("MatMul", x, np.full((16, 8), weight, "f")),
        ones(1),
        "./m.onnx",
        True,
        **storage,
    )
    for path in data, "m.onnx":
        os.utime(path, (1, 1))


def find_weight(model, rows=1):
    return model(ones(rows))["y0"][0, 0] / 16


class Model(ModelTest):
    def setUp(self):
        super().setUp()
        os.environ["ROCMLIR_CACHE_DIR"] = os.path.abspath("cache")
        export(1)

    def test_a_model_keeps_to_one_version(self):
        old = rocmlir.Model("m.onnx")
        self.assertEqual(find_weight(old), 1)
        export(2)
        self.assertEqual(find_weight(rocmlir.Model("m.onnx")), 2)
        self.assertEqual(find_weight(old), 1)
        self.assertEqual(find_weight(old, 2), 1)

    def test_a_change_just_before_compiling_is_not_cached(self):
        def fetch_late(*arguments, fetch=_model.fetch):
            export(2)
            return fetch(*arguments)

        with mock.patch.object(_model, "fetch", fetch_late):
            self.assertRaisesRegex(rocmlir.Error, "has changed", rocmlir.Model, "m.onnx")
        export(1)
        self.assertEqual(find_weight(rocmlir.Model("m.onnx")), 1)

    def test_the_working_directory_may_change(self):
        model = rocmlir.Model("m.onnx")
        os.mkdir("elsewhere")
        with contextlib.chdir("elsewhere"):
            export(2)
            self.assertEqual(find_weight(model), 1)

    def test_an_overflow_fails_only_its_own_call(self):
        model = rocmlir.Model("m.onnx", fp16=True)
        self.assertRaisesRegex(rocmlir.Error, "fp16=False", model, {"x": ones(1)["x"] * 1e5})
        self.assertEqual(find_weight(model), 1)


unittest.main()
