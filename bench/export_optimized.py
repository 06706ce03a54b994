"""Exports trained models as ONNX Runtime's optimizers, quantizer and model builder write them."""

import subprocess
import sys
import tempfile
from pathlib import Path

import export_hub
import numpy as np
import onnx
import onnxruntime
import trained_cases
import trained_inputs
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from trained_cases import Case


def require_operators(path: Path, *wanted: str) -> onnx.GraphProto:
    """A fusion that stops matching would otherwise leave the case with nothing to check."""
    graph = onnx.load(path).graph
    if missing := set(wanted) - {node.op_type for node in graph.node}:
        sys.exit(f"{path} has no {', '.join(sorted(missing))}")
    return graph


def save_session(path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(path.read_bytes(), options)


def minilm_saved(path: Path) -> Case:
    case = export_hub.minilm(path)
    save_session(path)
    require_operators(path, "BiasGelu", "FusedMatMul", "LayerNormalization")
    return case


def minilm_fused(path: Path) -> Case:
    case = export_hub.minilm(path)
    optimize_model(str(path), "bert", num_heads=12, hidden_size=384).save_model_to_file(str(path))
    require_operators(path, "Attention", "EmbedLayerNormalization", "SkipLayerNormalization")
    return case


def minilm_fused_quantized(path: Path) -> Case:
    """It is cut before each rounding to 8 bits."""
    case = minilm_fused(path)
    quantize_dynamic(path, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
    save_session(path)
    graph = require_operators(path, "QAttention", "DynamicQuantizeMatMul")
    rounding = ("DynamicQuantizeLinear", "DynamicQuantizeMatMul")
    cuts = list(dict.fromkeys(node.input[0] for node in graph.node if node.op_type in rounding))
    return case._replace(outputs=cuts[:1], cuts=cuts)


def with_float_activations(path: Path) -> bytes:
    """The model without the accuracy_level that lets ONNX Runtime round activations to 8 bits."""
    model = onnx.load(path)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    return model.SerializeToString()


def smollm2(path: Path) -> Case:
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", repository]
        command += ["-p", "int4", "-e", "cpu", "-o", str(path.parent), "-c", cache]
        subprocess.run([*command, "--extra_options", "hf_token=false"], check=True)
    require_operators(
        path, "GroupQueryAttention", "MatMulNBits", "SkipSimplifiedLayerNormalization"
    )
    reference = with_float_activations(path)
    session = trained_cases.open_session(reference)

    # Each call takes some more of the text, and the cache that the call before gave.
    tokens = np.array([export_hub.load_tokenizer(repository).encode(trained_inputs.prose()).ids])
    names = [x.name for x in session.get_inputs() if x.name.startswith("past_key_values")]
    presents = [name.replace("past_key_values", "present") for name in names]
    past, feeds = [np.zeros((1, 3, 0, 64), np.float32) for _ in names], []
    for part in np.split(tokens[:, :129], [32, 33, 64, 96, 128], axis=1):
        mask = np.ones((1, past[0].shape[2] + part.shape[1]), np.int64)
        feeds.append(
            {"input_ids": part, "attention_mask": mask} | dict(zip(names, past, strict=True))
        )
        past = session.run(presents, feeds[-1])
    prompt, early_step, continuation, *_, late_step = feeds
    sizes = "sequence_length=1..32", "past_sequence_length=0..255", "total_sequence_length=1..256"
    options = " ".join(f"--dim {size}" for size in ("batch_size=1", "kv_cache_dim=64", *sizes))
    options += " --no-winograd"  # which leaves the activations as floats
    return Case(options, [prompt, early_step, continuation, late_step], reference=reference)


if __name__ == "__main__":
    exporters = [minilm_saved, minilm_fused, minilm_fused_quantized, smollm2]
    trained_cases.main({export.__name__: export for export in exporters})
