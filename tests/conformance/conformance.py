"""Runs the backend tests of the onnx package through generated code, and writes the support table.

A case must pass at ONNX's own tolerance, unless it is out of scope or listed in DIFFERENCES.
"""

import argparse
import collections
import fnmatch
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from backend_cases import backend_cases, tensors_in, write_data_set
from cases import Case
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

PLAIN, NARROW = "node: plain numeric tensors", "node: types of 8-bit floats and under 8 bits"
DRAWS, OTHER = "node: random draws", "node: sequences, optionals, strings, images, training"
GROUPS = [PLAIN, NARROW, DRAWS, OTHER, "simple"]
OUTCOMES = PASSED, DIFFERS, REFUSED, FAILED = "passed", "differs", "out of scope", "failed"

DataSet = tuple[Sequence[object], Sequence[object]]


def first_inputs(case: TestCase) -> list[np.ndarray]:
    return [numpy_helper.to_array(tensor) for tensor in tensors_in(list(case.data_sets[0][0]))]


def first_feeds(case: TestCase) -> dict[str, np.ndarray]:
    names = [value.name for value in case.model.graph.input]
    return dict(zip(names, first_inputs(case), strict=True))


def by_runtime(case: TestCase) -> DataSet:
    return first_inputs(case), Case(case.model, first_feeds(case)).expected()


def by_reference(case: TestCase) -> DataSet:
    return first_inputs(case), Case(case.model, first_feeds(case)).by_reference().expected()


class Softmax(OpRun):
    def _run(self, x: np.ndarray, axis: int = -1) -> tuple[np.ndarray]:
        powers = np.exp(x.astype(np.float32) - x.max(axis, keepdims=True))
        return ((powers / powers.sum(axis, keepdims=True)).astype(x.dtype),)


def with_wide_softmax(case: TestCase) -> DataSet:
    feeds = first_feeds(case)
    return list(feeds.values()), ReferenceEvaluator(case.model, new_ops=[Softmax]).run(None, feeds)


def by_exact_transform(case: TestCase) -> DataSet:
    inputs = first_inputs(case)
    y = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    return inputs, [np.stack([y.real, y.imag], axis=-1).astype(np.float32)]


def within_range(case: TestCase) -> DataSet:
    x, *others = first_inputs(case)
    y = numpy_helper.to_array(tensors_in(case.data_sets[0][1][0])[0])
    limits = ml_dtypes.iinfo(y.dtype)
    is_defined = (limits.min <= x) & (x <= limits.max)
    return [np.where(is_defined, x, 0), *others], [np.where(is_defined, y, np.zeros_like(y))]


@dataclass
class Difference:
    """Why graphcc does not reproduce stored outputs, and the data that it must pass instead."""

    patterns: list[str]
    reason: str
    repair: Callable[[TestCase], DataSet] | None


RANDOM = "The stored output is a draw from numpy's generator. Types and shapes agree."
DIFFERENCES = [
    Difference(
        ["test_bernoulli*", *(f"test_training_dropout{end}" for end in ["", "_mask", "_default*"])],
        RANDOM,
        None,
    ),
    Difference(
        ["test_cast*_FLOAT_to_*INT[24]*", "test_cast*_FLOAT16_to_*INT[24]*"],
        "The specification leaves a float that is out of an integer's range undefined. The stored "
        "output has 0 there, and graphcc wraps. The other elements pass.",
        within_range,
    ),
    Difference(
        ["test_logsoftmax_small_log_probability_*_expanded*"],
        "The graph adds a term below the type's precision to 1 and takes the logarithm, which is "
        "0. The stored output is that of LogSoftmax itself, which passes. These pass against "
        "ONNX's reference evaluator.",
        by_reference,
    ),
    Difference(
        ["test_dft_inverse*"],
        "An imaginary part that is exactly 0 is stored as 1.9e-7, the noise of a float32 "
        "transform, which is over the absolute tolerance. These pass against numpy's float64 "
        "transform.",
        by_exact_transform,
    ),
    Difference(
        ["test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"],
        "The stored output counts as padding the cells that ceil_mode adds, although the node has "
        "no pads. It passes against ONNX Runtime's output.",
        by_runtime,
    ),
    Difference(
        ["test_attention_4d_causal_fp16_expanded"],
        "The stored output rounds to float16 after each step inside Softmax, which graphcc does in "
        "float32: 2 of 192 elements differ by two last places. It passes against ONNX's reference "
        "evaluator with Softmax in float32.",
        with_wide_softmax,
    ),
]

# What a refusal must say for a case to count as out of scope.
REFUSALS = {
    "string tensors are not supported": "String tensors",
    "image decoding is not supported": "Image decoding",
    "the training domain is not supported": "The training domain",
    "sequence and map inputs are not supported": "A sequence as an input of the model",
}
EMPTY_INPUT = "An empty optional or sequence as an input, which no caller can pass"


@dataclass
class Result:
    group: str
    name: str
    operators: set[tuple[str, str]]
    outcome: str
    detail: str = ""


def operators_of(graph: onnx.GraphProto) -> Iterator[tuple[str, str]]:
    for node in graph.node:
        yield "" if node.domain == "ai.onnx" else node.domain, node.op_type
        for attribute in node.attribute:
            yield from operators_of(attribute.g)


def verify(case: TestCase, data_sets: list[DataSet], command: list[str]) -> str:
    """What graphcc finds wrong with the case on this data, or nothing."""
    types = {value.type.tensor_type.elem_type for value in case.model.graph.output}
    rtol = max(case.rtol, 2**-6) if onnx.TensorProto.BFLOAT16 in types else case.rtol
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(case.model, Path(folder, "model.onnx"))
        for number, (inputs, outputs) in enumerate(data_sets):
            write_data_set(Path(folder, f"test_data_set_{number}"), inputs, outputs)
        options = [f"--rtol={rtol}", f"--atol={case.atol}", folder]
        done = subprocess.run([*command, *options], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        return f"status {done.returncode}"
    return done.stderr.replace(folder, case.name).strip() or "failed" if done.returncode else ""


def judge(case: TestCase, command: list[str]) -> tuple[str, str]:
    if not all(tensors_in(value) for inputs, _ in case.data_sets for value in inputs):
        return REFUSED, EMPTY_INPUT
    fault = verify(case, list(case.data_sets), command)
    if not fault:
        return PASSED, ""
    for message, kind in REFUSALS.items():
        if message in fault:
            return REFUSED, kind
    for known in DIFFERENCES:
        if " differs in " in fault and any(fnmatch.fnmatch(case.name, p) for p in known.patterns):
            fault = verify(case, [known.repair(case)], command) if known.repair else ""
            return (FAILED, fault) if fault else (DIFFERS, known.reason)
    return FAILED, fault


def group_of(case: TestCase, detail: str) -> str:
    graph = case.model.graph
    types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    if case.kind != "node":
        return case.kind
    if onnx.TensorProto.UNDEFINED in types or detail in REFUSALS.values():
        return OTHER
    if detail == RANDOM:
        return DRAWS
    return NARROW if max(types) > onnx.TensorProto.BFLOAT16 else PLAIN


def run_case(case: TestCase, graphcc: str, engines: list[str]) -> Result:
    verdicts = [judge(case, [graphcc, "verify", f"--engine={engine}"]) for engine in engines]
    outcome, detail = max(verdicts, key=lambda verdict: OUTCOMES.index(verdict[0]))
    operators = set(operators_of(case.model.graph))
    return Result(group_of(case, detail), case.name, operators, outcome, detail)


def first_opset(graphcc: str, domain: str, name: str, versions: list[int]) -> int | None:
    """The first version at which graphcc knows the operator. It is asked with an empty node."""
    for version in versions:
        node = onnx.helper.make_node(name, [], ["y"], domain=domain)
        graph = onnx.helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name="y")])
        opsets = [onnx.helper.make_opsetid(domain, version)]
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            onnx.save(onnx.helper.make_model(graph, opset_imports=opsets), file.name)
            done = subprocess.run([graphcc, "inspect", file.name], capture_output=True, text=True)
        if "unsupported operator" not in done.stderr:
            return version
    return None


def table(*rows: list[object]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def operator_table(graphcc: str, results: list[Result]) -> str:
    versions = collections.defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        versions[schema.domain, schema.name].append(schema.since_version)
    rows = []
    for (domain, name), since in sorted(versions.items()):
        first = first_opset(graphcc, domain, name, sorted(since))
        own = [result.outcome for result in results if (domain, name) in result.operators]
        cases = f"{own.count(PASSED)} of {len(own)}" if own else "no cases"
        rows.append([f"{domain}.{name}".lstrip("."), f"{first}+" if first else "refused", cases])
    return table(["Operator", "Opsets", "Cases that use it and pass"], *rows)


def report(graphcc: str, results: list[Result]) -> str:
    counts = collections.Counter((result.group, result.outcome) for result in results)
    groups = collections.defaultdict(list)
    for result in results:
        groups[result.outcome, result.detail].append(result.name)
    suites = table(
        ["Cases", *(outcome.capitalize() for outcome in OUTCOMES)],
        *([group, *(counts[group, outcome] for outcome in OUTCOMES)] for group in GROUPS),
    )
    differences = table(
        ["Cases", "Count", "Why"],
        *(
            [", ".join(f"`{p}`" for p in d.patterns), len(groups[DIFFERS, d.reason]), d.reason]
            for d in DIFFERENCES
        ),
    )
    refusals = table(
        ["What they need", "Cases"],
        *([why, len(names)] for (kind, why), names in groups.items() if kind == REFUSED),
    )
    return f"""# ONNX support

`ninja conformance` writes this page. It runs each backend test of onnx {onnx.__version__} on both
engines, at the test's own tolerance. For nearly all, that is 1e-7 + 1e-3 × |expected| (2⁻⁶ for
bfloat16); integers must be equal. Any failure or refusal that is not listed here fails the run.
[ONNX models](onnx.md) describes the behaviour and the limits.

{suites}

## Cases that differ

{differences}

## Cases that are out of scope

{refusals}

## Operators

{operator_table(graphcc, results)}
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the cases to run")
    parser.add_argument("--graphcc", default="build/graphcc")
    parser.add_argument("--cc-every", type=int, default=1, help="cases, to use the C compiler too")
    parser.add_argument("--gpu", choices=["opencl", "cuda"], help="to use instead of the CPU")
    parser.add_argument("--every", type=int, default=1, help="to run just one case in so many")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--table", type=Path, help="where to write the support table")
    options = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)

    def run(number: int, case: TestCase) -> Result:
        engines = ["tcc"] if number % options.cc_every else ["tcc", "cc"]
        return run_case(case, options.graphcc, [options.gpu] if options.gpu else engines)

    cases = [
        c for c in backend_cases() if any(fnmatch.fnmatch(c.name, p) for p in options.patterns)
    ][:: options.every]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(run, range(len(cases)), cases))
    failures = [result for result in results if result.outcome == FAILED]
    for failure in failures:
        print(f"FAIL {failure.name}: {failure.detail}")
    counts = collections.Counter(result.outcome for result in results)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    if options.table:
        options.table.write_text(report(options.graphcc, results))
    return 1 if failures or not results else 0


if __name__ == "__main__":
    sys.exit(main())
