"""Downloads the published speech models, whose outputs last as long as they decide to speak."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import trained_cases
from huggingface_hub import hf_hub_download
from trained_cases import Case, Feed

# As espeak-ng writes them.
PHONEMES = ["ðə kˈæt slˈiːps.", "jˈɛs", "wˌɛɹ kæn aɪ bˈaɪ ɐ tˈɪkɪt?"]
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"

# Kokoro adds up its pitch into phases of thousands of radians, takes their sines, and then the
# angles of a spectrum, which jump by 2 pi. Each step turns the last bits into much more.
GENERATOR = "/decoder/decoder/generator"
BEFORE_PHASES = [
    "/encoder/Div_output_0",  # the durations, before they are rounded
    "/encoder/F0_proj/Conv_output_0",
    "/encoder/N_proj/Conv_output_0",
    "/decoder/decoder/decode.3/Div_4_output_0",
]
PHASES = [
    f"{GENERATOR}/m_source/l_sin_gen/Transpose_3_output_0",
    f"{GENERATOR}/Transpose_3_output_0",
    f"{GENERATOR}/Concat_3_output_0",
]


def piper(voice: str, path: Path) -> Case:
    locale, name, quality = voice.split("-")
    file = f"en/{locale}/{name}/{quality}/{voice}.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", file), path)
    settings = Path(hf_hub_download("rhasspy/piper-voices", f"{file}.json"))
    ids = json.loads(settings.read_text("utf-8"))["phoneme_id_map"]

    def encode(phonemes: str, slowness: float) -> Feed:
        row = [number for symbol in "_".join(f"^{phonemes}$") for number in ids[symbol]]
        scales = np.array([0, slowness, 0], np.float32)  # the others scale the noise
        return {"input": np.array([row]), "input_lengths": np.array([len(row)]), "scales": scales}

    feeds = [encode(*pair) for pair in zip(PHONEMES, [1, 1.5, 0.8], strict=True)]
    # The voice enlarges rounding a hundredfold: ONNX Runtime's own optimizer moves samples by 1e-4
    # of full scale. So the whole has a tolerance to suit, and its pieces have the usual one.
    nodes = onnx.load(path).graph.node
    cuts = [node.input[0] for node in nodes if node.op_type in ("Split", "ConvTranspose")]
    return Case("--dim batch_size=1 --dim phonemes=1..128 --max-size 512", feeds, (), cuts, 1e-3)


def kokoro_feeds() -> list[Feed]:
    tokenizer = Path(hf_hub_download(KOKORO, "tokenizer.json"))
    ids = json.loads(tokenizer.read_text("utf-8"))["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)  # a made-up voice
    return [
        {
            "input_ids": np.array([[ids[symbol] for symbol in f"${phonemes}$"]]),
            "style": style,
            "speed": np.array([speed], np.float32),
        }
        for phonemes, speed in zip(PHONEMES, [1.25, 1], strict=False)
    ]


KOKORO_OPTIONS = "--dim sequence_length=2..64 --max-size 256"


def kokoro(path: Path) -> Case:
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model.onnx"), path)
    return Case(KOKORO_OPTIONS, kokoro_feeds(), BEFORE_PHASES, BEFORE_PHASES + PHASES)


def kokoro_quantized(path: Path) -> Case:
    """A last bit may decide an activation's level, so the model is cut wherever it quantizes."""
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model_quantized.onnx"), path)
    graph = onnx.load(path).graph
    results = {name for node in graph.node for name in node.output}
    quantizers = [node for node in graph.node if node.op_type.startswith("DynamicQuantize")]
    cuts = [node.input[0] for node in quantizers if node.input[0] in results]
    cuts += [node.output[0] for node in quantizers if node.op_type == "DynamicQuantizeLSTM"]
    exact = results.copy()
    for node in graph.node:
        if node in quantizers or not exact >= results.intersection(node.input):
            exact -= set(node.output)
    cuts = list(dict.fromkeys(cuts + BEFORE_PHASES + PHASES))
    return Case(KOKORO_OPTIONS, kokoro_feeds(), [name for name in cuts if name in exact], cuts)


if __name__ == "__main__":
    voices = ["en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"]
    trained_cases.main(
        {f"piper_{voice.split('-')[1]}": partial(piper, voice) for voice in voices}
        | {"kokoro": kokoro, "kokoro_quantized": kokoro_quantized}
    )
