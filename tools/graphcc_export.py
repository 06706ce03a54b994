#!/usr/bin/env python3
"""Exports a Hugging Face model that generates text, in the form that graphcc runs best.

A decoder-only model becomes decoder.onnx. T5, Whisper and their like also get encoder.onnx. A
byte-level tokenizer becomes vocabulary.c. It needs torch, transformers and onnxscript.
"""

import argparse
import itertools
import json
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

STATE = "--state 'past.*=present.*'"


def cache_of(tensors: Iterable[Tensor]) -> Any:
    each = iter(tensors)
    return transformers.DynamicCache(list(zip(each, each, strict=True)))


def tensors_of(cache: Any) -> list[Tensor]:
    return [x for layer in cache.layers for x in (layer.keys, layer.values)]


class Decoder(nn.Module):
    """The cache as plain tensors. `memory` has the encoder's keys and values for each layer."""

    def __init__(self, net: Any) -> None:
        super().__init__()
        self.net = net

    def forward(self, tokens: Tensor, past: list[Tensor], memory: Tensor | None = None) -> Any:
        cache = cache_of(past)
        if memory is None:
            result = self.net(tokens, past_key_values=cache, use_cache=True)
        else:
            unread = memory.new_zeros(1, memory.shape[3], self.net.config.hidden_size)
            both = transformers.EncoderDecoderCache(cache, cache_of(memory.unbind()))
            result = self.net(
                decoder_input_ids=tokens, encoder_outputs=(unread,), past_key_values=both
            )
        return [result.logits, *tensors_of(cache)]


class Spectrogram(nn.Module):
    """Whisper's features, from samples."""

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        size, self.hop = extractor.n_fft, extractor.hop_length
        turns = torch.outer(torch.arange(size // 2 + 1), torch.arange(size)).double() / size
        waves = torch.cat([torch.cos(2 * torch.pi * turns), torch.sin(2 * torch.pi * turns)])
        self.waves = nn.Buffer((waves * torch.hann_window(size))[:, None].float())
        self.filters = nn.Buffer(torch.tensor(extractor.mel_filters.T).float())

    def forward(self, samples: Tensor) -> Tensor:
        half = self.waves.shape[2] // 2
        padded = nn.functional.pad(samples[None], (half, half), "reflect")[..., :-1]
        real, imaginary = nn.functional.conv1d(padded, self.waves, stride=self.hop).chunk(2, 1)
        levels = (self.filters @ (real * real + imaginary * imaginary)).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.max() - 8) + 4) / 4


class Encoder(nn.Module):
    """The exporter keeps just the part of the decoder that makes its memory."""

    def __init__(self, net: Any, front: nn.Module) -> None:
        super().__init__()
        self.net, self.front = net, front

    def forward(self, source: Tensor) -> Tensor:
        start = torch.zeros(1, 1, dtype=torch.int64)
        cache = self.net(self.front(source), decoder_input_ids=start, use_cache=True)
        return torch.stack(tensors_of(cache.past_key_values.cross_attention_cache))


def export_encoder(net: Any, name: str, path: Path) -> Tensor:
    if net.config.model_type == "whisper":
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
        encoder, source = Encoder(net, Spectrogram(extractor)), torch.zeros(1, extractor.n_samples)
    else:
        encoder, source = Encoder(net, nn.Identity()), torch.zeros(1, 7, dtype=torch.int64)
    torch.onnx.export(
        encoder.eval(),
        (source,),
        path,
        input_names=["source"],
        output_names=["memory"],
        dynamic_shapes=None if source.is_floating_point() else ({1: "source"},),
        verbose=False,
    )
    return encoder(source)


def export_decoder(net: Any, path: Path, memory: Tensor | None = None) -> None:
    tokens = torch.zeros(1, 5, dtype=torch.int64)
    if memory is None:
        past = tensors_of(net(tokens, use_cache=True).past_key_values)
    else:
        past = [x[:, :, :5] for x in memory]
    past = [torch.zeros(x.shape) for x in past]
    names = [f"{k // 2}.{'value' if k % 2 else 'key'}" for k in range(len(past))]
    inputs: list[Any] = [tokens[:, :3].clone(), past]
    shapes: list[Any] = [{1: "length"}, [{2: "past"} for _ in past]]
    if memory is not None:
        inputs.append(memory)
        shapes.append(None if net.config.model_type == "whisper" else {3: "source"})
    torch.onnx.export(
        Decoder(net).eval(),
        tuple(inputs),
        path,
        input_names=["tokens", *(f"past.{name}" for name in names), "memory"][
            : len(inputs) + len(past) - 1
        ],
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_shapes=tuple(shapes),
        verbose=False,
    )


def byte_of_letter() -> dict[str, int]:
    """A byte-level vocabulary spells each byte as a printable letter."""
    plain = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in plain]
    return {chr(byte): byte for byte in plain} | {chr(256 + k): b for k, b in enumerate(others)}


def character_classes() -> Iterator[int]:
    """Where each run of a class starts, times 4, plus the class: see tokenizer.h."""

    def class_of(code: int) -> int:
        is_space = chr(code).isspace() and not 0x1C <= code <= 0x1F
        return 3 if is_space else "LN".find(unicodedata.category(chr(code))[0]) + 1

    for kind, codes in itertools.groupby(range(sys.maxunicode + 1), class_of):
        yield 4 * next(codes) + kind


def phrases_of(tokenizer: Any, settings: Any) -> dict[str, list[int]]:
    ends = settings.eos_token_id
    phrases = {"stop": ends if isinstance(ends, list) else [ends]}
    if getattr(settings, "lang_to_id", None):
        phrases |= {
            "start": [settings.decoder_start_token_id],
            "languages": sorted(settings.lang_to_id.values()),
            "task": [settings.task_to_id["transcribe"], settings.no_timestamps_token_id],
            "suppressed": settings.suppress_tokens,
            "suppressed_first": settings.begin_suppress_tokens,
        }
    if tokenizer.chat_template:
        turns = [{"role": role, "content": "\ue000"} for role in ("user", "assistant", "user")]
        text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        opening, _, again, handover = (
            tokenizer.encode(part, add_special_tokens=False) for part in text.split("\ue000")
        )
        phrases |= {"opening": opening, "again": again, "handover": handover}
    return phrases


def write_vocabulary(tokenizer: Any, settings: Any, path: Path) -> bool:
    description = json.loads(tokenizer.backend_tokenizer.to_str())
    model, letters = description["model"], byte_of_letter()
    if model["type"] != "BPE" or (description["decoder"] or {}).get("type") != "ByteLevel":
        return False
    ids, special = model["vocab"], {token["id"] for token in description["added_tokens"]}
    texts = [b""] * len(tokenizer)
    for spelling, number in ids.items():
        texts[number] = b"" if number in special else bytes(letters[c] for c in spelling)
    merges = sorted((ids[a], ids[b], k, ids[a + b]) for k, (a, b) in enumerate(model["merges"]))
    tables = {
        "vocabulary_starts": itertools.accumulate(map(len, texts), initial=0),
        "vocabulary_bytes": (ids.get(c, -1) for c in sorted(letters, key=letters.__getitem__)),
        "vocabulary_merges": itertools.chain(*merges),
        "vocabulary_classes": character_classes(),
        **{f"phrase_{name}": ids for name, ids in phrases_of(tokenizer, settings).items()},
    }
    lines = ['// Generated by graphcc-export. Do not edit.\n#include "tokenizer.h"']
    lines += [f"const unsigned char vocabulary_text[] = {{{','.join(map(str, b''.join(texts)))}}};"]
    for name, table in tables.items():
        numbers = list(map(str, table))
        items = f"(const int32_t[]){{{','.join([*numbers, '0'])}}}"
        lines += [f"const Numbers {name} = {{{items}, {len(numbers)}}};"]
    path.write_text("\n".join(lines) + "\n", encoding="ascii")
    return True


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(prog="graphcc-export", description=__doc__)
    parser.add_argument("model", help="its name on Hugging Face, or a folder")
    parser.add_argument("folder", type=Path, help="where to write")
    options = parser.parse_args()
    name, folder = options.model, options.folder
    try:
        config = transformers.AutoConfig.from_pretrained(name)
        kind = (
            transformers.AutoModelForSpeechSeq2Seq if config.model_type == "whisper"
            else transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM
        )  # fmt: skip
        net = kind.from_pretrained(name, dtype=torch.float32).eval()
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        sys.exit(f"graphcc-export: {name}: {error}")

    memory, source = None, ""
    if config.is_encoder_decoder:
        memory = export_encoder(net, name, folder / "encoder.onnx")
        source = "" if config.model_type == "whisper" else " --dim source=1..512"
    export_decoder(net, folder / "decoder.onnx", memory)
    if not write_vocabulary(tokenizer, net.generation_config, folder / "vocabulary.c"):
        print("The tokenizer is not byte-level BPE, so there is no vocabulary.c.")
    print("Compile it with:")
    if memory is not None:
        print(f"  graphcc {folder}/encoder.onnx -o encoder.c{source}")
    length = "1..64 --last length" if memory is None else "1"
    positions = min(getattr(config, "max_target_positions", 1024), 1024)
    sizes = f"--dim length={length} --dim past=0..{positions - (64 if memory is None else 1)}"
    print(f"  graphcc {folder}/decoder.onnx -o decoder.c {STATE} {sizes}{source}")


if __name__ == "__main__":
    main()
