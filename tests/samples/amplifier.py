"""Checks the amplifier sample against one call on the whole recording.

usage: amplifier.py SAMPLE GRAPHCC MODEL
"""

import array
import math
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

RATE, COUNT = 48000, 9001


def whole_result(graphcc: str, model: str, levels: list[int], folder: Path) -> array.array:
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1, {COUNT})}}".ljust(117)
    samples = array.array("f", [level / 32768 for level in levels])
    (folder / "x.npy").write_bytes(b"\x93NUMPY\1\0\x76\0" + f"{header}\n".encode() + samples)
    subprocess.run([graphcc, "run", model, folder / "x.npy", "-o", folder / "y.npy"], check=True)
    return array.array("f", (folder / "y.npy").read_bytes()[-4 * COUNT :])


def main(sample: str, graphcc: str, model: str, folder: Path) -> None:
    levels = [round(20000 * math.sin(k * k / 3e4) * math.exp(-k / 5e3)) for k in range(COUNT)]
    with wave.open(str(folder / "dry.wav"), "wb") as dry:
        dry.setparams((1, 2, RATE, 0, "NONE", ""))
        dry.writeframes(array.array("h", levels))
    expected = whole_result(graphcc, model, levels, folder)
    assert 0.05 < max(map(abs, expected)) < 1
    for block in [1, 16, 100, 256]:
        command = [sample, folder / "dry.wav", folder / "wet.wav", str(block)]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        assert f"{math.ceil(COUNT / block)} blocks" in report, report
        assert "median" in report and "slowest" in report, report
        with wave.open(str(folder / "wet.wav")) as wet:
            actual = array.array("h", wet.readframes(2 * COUNT))
        assert max(abs(a - 32767 * e) for a, e in zip(actual, expected, strict=True)) < 1.5
    for words, status in [([model, folder / "wet.wav"], 1), (["a", "b", "257"], 2)]:
        assert subprocess.run([sample, *words], capture_output=True).returncode == status
    print("the amplifier sample gives the whole recording's result")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(*sys.argv[1:], Path(name))
