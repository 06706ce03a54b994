"""Builds the wheel, as PEP 517 asks: `pip wheel .` calls this.

Run by itself, it packs what a checkout has built: wheel_backend.py BUILD_FOLDER WHEEL_FOLDER
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from wheel.wheelfile import WheelFile

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r'GRAPHCC_VERSION "(.*)"', (ROOT / "include/graphcc.h").read_text("utf-8"))[0]
NAME = f"graphcc-{VERSION}"
HELD = ["libtcc-dev", "libjansson-dev", "libhdf5-dev", "libaec-dev", "libminizip-dev"]
LEFT_OUT = shutil.ignore_patterns("build", "dist", ".*", "__pycache__", "*.whl")
METADATA = f"""Metadata-Version: 2.4
Name: graphcc
Version: {VERSION}
Summary: Compiles a neural network to fast machine code, or to one plain C file
License-Expression: MIT AND LGPL-2.1-or-later AND BSD-3-Clause AND BSD-2-Clause AND Zlib
License-File: LICENSE
Requires-Python: >=3.9
Requires-Dist: numpy
Provides-Extra: torch
Requires-Dist: torch>=2.6; extra == "torch"
Requires-Dist: onnxscript; extra == "torch"
Description-Content-Type: text/markdown

{(ROOT / "README.md").read_text("utf-8")}"""


def pack(build: Path, folder: Path, system: str) -> str:
    tag = f"py3-none-{system}_{platform.machine()}"
    name, about = f"{NAME}-{tag}.whl", f"{NAME}.dist-info"
    files = {f"graphcc/{x.name}": x for x in (build / "python/graphcc").iterdir() if x.is_file()}
    files[f"{NAME}.data/scripts/graphcc"] = build / "python/graphcc-tool"
    files[f"{about}/licenses/LICENSE"] = ROOT / "LICENSE"
    for package in HELD:
        if (notice := Path("/usr/share/doc", package, "copyright")).exists():
            files[f"{about}/licenses/{package}"] = notice
    exporter = (ROOT / "tools/graphcc_export.py").read_text("utf-8")
    points = "[torch_dynamo_backends]\ngraphcc = graphcc.pytorch:backend\n"
    points += "[console_scripts]\ngraphcc-export = graphcc._export:main\n"
    with WheelFile(folder / name, "w") as wheel:
        wheel.writestr("graphcc/_export.py", exporter)
        for inside, path in sorted(files.items()):
            wheel.write(str(path), inside)
        wheel.writestr(f"{about}/METADATA", METADATA)
        wheel.writestr(f"{about}/entry_points.txt", points)
        wheel.writestr(
            f"{about}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
    return name


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:  # so that a checkout's own build stays as it is
        tree = shutil.copytree(ROOT, Path(folder, "graphcc"), ignore=LEFT_OUT)
        configure = ["./configure", "--static-deps", "--without-libclang", "CFLAGS=-O2"]
        for command in (configure, ["ninja", "python_package"]):
            if subprocess.run(command, cwd=tree).returncode:
                sys.exit(f"graphcc: {command[0]} failed, as it says above")
        glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[-1].split(".")
        return pack(tree / "build", Path(wheel_directory), f"manylinux_{glibc[0]}_{glibc[1]}")


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(ROOT, Path(folder, NAME), ignore=LEFT_OUT)
        (tree / "PKG-INFO").write_text(METADATA, "utf-8")
        with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
            archive.add(tree, NAME)
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), Path(sys.argv[2]), "linux"))
