"""Writes a benchmark's figures into the manual, with the machine and the versions behind them.

A block of a page lies between `<!-- begin NAME -->` and `<!-- end -->`. NAME starts with the file
that writes it.
"""

import importlib.metadata
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"
CC = os.environ.get("CC", "cc")
PACKAGES = {
    "ONNX Runtime": "onnxruntime",
    "OpenVINO": "openvino",
    "PyTorch": "torch",
    "XGBoost": "xgboost-cpu",
    "LightGBM": "lightgbm",
}

Row = Sequence[str]


def number(value: float) -> str:
    """Three significant digits, with no exponent for a large value."""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def milliseconds(seconds: float) -> str:
    return number(seconds * 1e3)


def table(titles: Row, rows: Iterable[Row], labels: int = 1) -> str:
    """The first `labels` columns hold words, and the others figures."""
    head, *body = ("| " + " | ".join(row) + " |" for row in [titles, *rows])
    return "\n".join([head, "|" + "---|" * labels + "--:|" * (len(titles) - labels), *body])


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    vectors = "AVX-512" if "avx512bw" in info else "AVX2" if "avx2" in info else platform.machine()
    return f"{name[1] if name else 'a processor'} with {vectors}"


def version(tool: str) -> str:
    """The name and version of a peer in PACKAGES, of "Node", or of a C compiler's command."""
    if tool in PACKAGES:
        return f"{tool} {importlib.metadata.version(PACKAGES[tool])}"
    if tool == "Node":
        return "Node " + subprocess.check_output(["node", "--version"], text=True)[1:].split(".")[0]
    said = subprocess.run([*tool.split(), "-v"], capture_output=True, text=True).stderr
    found = re.search(r"(gcc|clang) version (\d+)", said)
    return f"{found[1]} {found[2]}" if found else tool


def publish(name: str, text: str, tools: Sequence[str], page: Path = PAGE) -> None:
    """Replaces a block. Call it only after a run of all the benchmark's cases."""
    begin, end = f"<!-- begin {name} -->\n", "<!-- end -->\n"
    before, found, rest = page.read_text().partition(begin)
    if not found or end not in rest:
        raise SystemExit(f'{page} has no block "{name}"')
    setting = "; ".join([processor(), *map(version, tools)])
    page.write_text(f"{before}{begin}{text}\n\nMeasured on {setting}.\n{rest[rest.index(end) :]}")
    print(f"Wrote these figures to {page.relative_to(ROOT)}.")
