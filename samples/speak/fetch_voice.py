"""Downloads a Piper voice, and writes its settings and its table of phonemes as a C header.

usage: fetch_voice.py en_US-ljspeech-medium MODEL.onnx HEADER.h
"""

import json
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import urlretrieve

VOICES = "https://huggingface.co/rhasspy/piper-voices/resolve/main"


def symbols(ids: dict[str, list[int]]) -> Iterator[tuple[str, list[int]]]:
    """Piper splits a letter from its accents, and follows each part with the id of "_"."""
    for symbol in map(chr, range(0x3000)):
        parts = unicodedata.normalize("NFD", symbol)
        if all(part in ids for part in parts):
            yield symbol, [number for part in parts for number in ids[part] + ids["_"]]


def header(settings: dict[str, Any]) -> str:
    ids, scales = settings["phoneme_id_map"], settings["inference"]
    table = dict(symbols(ids))
    constants = {
        "LANGUAGE": json.dumps(settings["espeak"]["voice"]),
        "RATE": settings["audio"]["sample_rate"],
        "NOISE": f"{scales['noise_scale']:f}f",
        "SLOWNESS": f"{scales['length_scale']:f}f",
        "TIMING_NOISE": f"{scales['noise_w']:f}f",
        "START_ID": ids["^"][0],
        "PAD_ID": ids["_"][0],
        "END_ID": ids["$"][0],
        "MOST_IDS": max(map(len, table.values())),
    }
    lines = [f"#define SETTING_{name} {value}" for name, value in constants.items()]
    lines += ["static const struct { const char *text; int count, ids[SETTING_MOST_IDS]; }"]
    lines += ["symbols[] = {"]
    for symbol, numbers in table.items():
        text = "".join(f"\\x{byte:x}" for byte in symbol.encode())
        lines += [f'    {{"{text}", {len(numbers)}, {{{", ".join(map(str, numbers))}}}}},']
    return "\n".join([*lines, "};", ""])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    voice, model, output = sys.argv[1:]
    locale, name, quality = voice.split("-")
    address = f"{VOICES}/{locale.split('_')[0]}/{locale}/{name}/{quality}/{voice}.onnx"
    urlretrieve(address, model)
    urlretrieve(f"{address}.json", f"{model}.json")
    Path(output).write_text(header(json.loads(Path(f"{model}.json").read_text("utf-8"))))


if __name__ == "__main__":
    main()
