"""Optimises and quantises ONNX files with ONNX Runtime's own tools, as people do to deploy them."""

import logging
from pathlib import Path

import onnx
from encoder import Array
from onnxruntime import quantization

# Scales for each channel came with this one.
LEAST_OPSET = 13


def optimize(source: Path, target: Path, level: int) -> None:
    """With the settings of Optimum's O2, O3 or O4."""
    from onnxruntime.transformers import fusion_options, optimizer

    options = fusion_options.FusionOptions("bert")
    options.enable_embed_layer_norm = False
    options.enable_gelu_approximation = level >= 3
    model = optimizer.optimize_model(str(source), "bert", optimization_options=options, opt_level=2)
    if level == 4:
        model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(str(target))


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc,unused-ignore]
    def __init__(self, samples: list[dict[str, Array]]) -> None:
        self.rest = iter(samples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.rest, None)


def quantize_to_int8(source: Path, target: Path, samples: list[dict[str, Array]]) -> None:
    """Static, with QuantizeLinear and DequantizeLinear around every MatMul."""
    model = onnx.load(source)
    if min(each.version for each in model.opset_import if not each.domain) < LEAST_OPSET:
        model = onnx.version_converter.convert_version(model, LEAST_OPSET)
    # It warns of steps that these models do not need.
    logging.disable(logging.WARNING)
    quantization.quantize_static(
        model, target, Samples(samples), op_types_to_quantize=["MatMul"], per_channel=True
    )


def quantize_to_4_bits(source: Path, target: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    logging.disable(logging.WARNING)
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, target)
