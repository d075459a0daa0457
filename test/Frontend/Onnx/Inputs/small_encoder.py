"""small_encoder.py FOLDER OPSET ATTENTION [external]: writes model.onnx, inputs and `flags`."""

import sys
from pathlib import Path

import numpy as np
import onnx
from encoder import Config, make_encoder, make_inputs
from model_accuracy import run_reference, save_inputs

folder, opset, attention = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
folder.mkdir(parents=True)
config = Config(layers=2, hidden=72, heads=3, ffn=136, vocabulary=101, positions=40)
model = make_encoder(config, opset, attention, pooled=True)
external = "external" in sys.argv[4:]
onnx.save(model, folder / "model.onnx", save_as_external_data=external, location="weights.bin")
inputs = make_inputs(3, 19, config.vocabulary)
# Every score of this sentence is the lowest f32, which is an ordinary softmax and must stay one.
inputs["attention_mask"][2] = 0
(folder / "flags").write_text("\n".join(save_inputs(folder, inputs)))
np.savez(folder / "expected.npz", **run_reference(folder / "model.onnx", inputs))
