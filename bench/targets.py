"""Checks zoo models on AArch64 and WebAssembly against PyTorch, and times WebAssembly's SIMD."""

import argparse
import sys

import figures
import standalone
from harness import SMALL, TOLERANCE, WORK, ZOO, load_tensors, relative_error
from standalone import AARCH64, WASM_SCALAR, WASM_SIMD

MODELS = [*SMALL, "mobilenet_v2"]
TARGETS = [AARCH64, WASM_SCALAR, WASM_SIMD]
ROUNDS, ROUND_SECONDS = 3, 0.15


def check(name: str) -> bool:
    folder = WORK / "targets" / name
    inputs, expected = load_tensors(ZOO / name, "input"), load_tensors(ZOO / name, "output")
    standalone.compile_model(ZOO / name / "model.onnx", folder)
    errors = {}
    for target in TARGETS:
        standalone.build(target, folder, inputs, expected)
        outputs, _ = standalone.run(target, folder, inputs, expected)
        errors[target.name] = relative_error(outputs, expected)
    print(f"{name:14}", *(f"{target} {error:.1e} " for target, error in errors.items()), flush=True)
    return max(errors.values()) <= TOLERANCE


def compare_speeds(name: str) -> figures.Row:
    folder = WORK / "targets" / name
    arrays = load_tensors(ZOO / name, "input"), load_tensors(ZOO / name, "output")
    rounds = [
        [standalone.run(t, folder, *arrays, ROUND_SECONDS)[1] for t in (WASM_SCALAR, WASM_SIMD)]
        for _ in range(ROUNDS)
    ]
    scalar, simd = (1e3 * min(times) for times in zip(*rounds, strict=True))
    print(f"{name:14} scalar {scalar:.4g} ms, SIMD {simd:.4g} ms: {scalar / simd:.2f}x", flush=True)
    return [name, figures.number(scalar), figures.number(simd), f"{scalar / simd:.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--time", action="store_true", help="time what the last check built")
    arguments = parser.parse_args()
    if arguments.time:
        rows = [compare_speeds(name) for name in arguments.models]
        if arguments.models == MODELS:
            text = figures.table(["Model", "Scalar, ms", "SIMD, ms", "Ratio"], rows)
            figures.publish("bench/targets.py", text, ["clang", "Node"])
    elif wrong := [name for name in arguments.models if not check(name)]:
        sys.exit(f"wrong results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
