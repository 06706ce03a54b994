"""Runs the backend tests of the onnx wheel through generated code, and writes the support table.

A case must pass at ONNX's own tolerance, unless it is out of scope or listed in DIFFERENCES.
"""

import argparse
import collections
import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import onnx
from cases import Case
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ["node", "pytorch-converted", "pytorch-operator", "simple"]
PLAIN, NARROW = "node: plain numeric tensors", "node: 8-bit floats, 4- and 2-bit types"
DRAWS, OTHER = "node: random draws", "node: sequences, optionals, strings, images, training"
GROUPS = [PLAIN, NARROW, DRAWS, OTHER, *SUITES[1:]]
PASSED, DIFFERS, REFUSED, FAILED = "passed", "differs", "out of scope", "failed"

# Cases whose stored outputs graphcc does not reproduce, with the reason.
RANDOM = "The stored output is a draw from numpy's generator. Types and shapes agree."
NOISE = (
    "Element [0, 5, 0, 1] is the imaginary part of a sum of real numbers with the signs +1 and -1, "
    "so it is 0. The stored output has 1.9e-7 there, which is over the absolute tolerance. "
    "These pass at the default tolerance of `graphcc verify`."
)
WRAPS = (
    "The specification says y = saturate(x / y_scale + y_zero_point), but the stored output wraps. "
    "In the first case, element [1, 2] rounds to -236: the file has -236 + 256 = 20, and graphcc "
    "gives -128. These pass against ONNX Runtime's output."
)
DIFFERENCES = {
    "test_bernoulli*": RANDOM,
    "test_training_dropout": RANDOM,
    "test_training_dropout_mask": RANDOM,
    "test_training_dropout_default*": RANDOM,
    "test_dft_inverse*": NOISE,
    "test_qlinearmatmul_?D_int8_*": WRAPS,
}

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


def tensors_in(path: Path, declared: onnx.TypeProto) -> list[bytes]:
    """The tensors in a file that holds a tensor, a sequence or an optional."""
    if declared.HasField("sequence_type"):
        items = onnx.SequenceProto.FromString(path.read_bytes()).tensor_values
    elif declared.HasField("optional_type"):
        optional = onnx.OptionalProto.FromString(path.read_bytes())
        items = [optional.tensor_value] if optional.HasField("tensor_value") else []
        items += optional.sequence_value.tensor_values
    else:
        return [path.read_bytes()]
    return [item.SerializeToString() for item in items]


def flatten_case(case: Path, graph: onnx.GraphProto, copy: Path) -> bool:
    """Copies a case with a file for each tensor. False if an input holds none."""
    shutil.copy(case / "model.onnx", copy)
    constants = {initializer.name for initializer in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    for data_set in case.glob("test_data_set_*"):
        (copy / data_set.name).mkdir()
        for role, values in [("input", inputs), ("output", graph.output)]:
            lists = [tensors_in(data_set / f"{role}_{k}.pb", v.type) for k, v in enumerate(values)]
            if role == "input" and not all(lists):
                return False
            for position, tensor in enumerate(sum(lists, [])):
                (copy / data_set.name / f"{role}_{position}.pb").write_bytes(tensor)
    return True


def expect_runtime_output(folder: Path) -> None:
    """Replaces the stored output of a copied case with ONNX Runtime's."""
    model, data_set = onnx.load(folder / "model.onnx"), folder / "test_data_set_0"
    feeds = {
        value.name: numpy_helper.to_array(onnx.load_tensor(data_set / f"input_{k}.pb"))
        for k, value in enumerate(model.graph.input)
    }
    (output,) = Case(model, feeds).expected()
    onnx.save_tensor(numpy_helper.from_array(output), data_set / "output_0.pb")


def judge(case: Path, graph: onnx.GraphProto, verify: list[str]) -> tuple[str, str]:
    def run(*options: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*verify, *options, folder], capture_output=True, text=True)

    is_coarse = any(v.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for v in graph.output)
    reason = next((v for k, v in DIFFERENCES.items() if fnmatch.fnmatch(case.name, k)), None)
    with tempfile.TemporaryDirectory() as folder:
        if not flatten_case(case, graph, Path(folder)):
            return REFUSED, EMPTY_INPUT
        done = run("--rtol", str(2**-6 if is_coarse else 1e-3), "--atol", "1e-7")
        if done.returncode == 0:
            return PASSED, ""
        differs = done.returncode == 1 and " differs in " in done.stderr
        if reason == WRAPS:
            expect_runtime_output(Path(folder))
        if reason and differs and (reason == RANDOM or run().returncode == 0):
            return DIFFERS, reason
    for message, kind in REFUSALS.items():
        if done.returncode == 1 and message in done.stderr:
            return REFUSED, kind
    return FAILED, done.stderr.replace(folder, case.name).strip() or f"status {done.returncode}"


def group_of(case: Path, graph: onnx.GraphProto, detail: str) -> str:
    types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    if case.parent.name != "node":
        return case.parent.name
    if onnx.TensorProto.UNDEFINED in types or detail in REFUSALS.values():
        return OTHER
    if detail == RANDOM:
        return DRAWS
    return NARROW if max(types) > onnx.TensorProto.BFLOAT16 else PLAIN


def run_case(case: Path, verify: list[str]) -> Result:
    graph = onnx.load(case / "model.onnx").graph
    outcome, detail = judge(case, graph, verify)
    return Result(
        group_of(case, graph, detail), case.name, set(operators_of(graph)), outcome, detail
    )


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
    outcomes = [PASSED, DIFFERS, REFUSED, FAILED]
    counts = collections.Counter((result.group, result.outcome) for result in results)
    groups = collections.defaultdict(list)
    for result in results:
        groups[result.outcome, result.detail].append(result.name)
    suites = table(
        ["Cases", *(outcome.capitalize() for outcome in outcomes)],
        *([group, *(counts[group, outcome] for outcome in outcomes)] for group in GROUPS),
    )
    differences = table(
        ["Cases", "Why"],
        *([", ".join(names), why] for (kind, why), names in groups.items() if kind == DIFFERS),
    )
    refusals = table(
        ["What they need", "Cases"],
        *([why, len(names)] for (kind, why), names in groups.items() if kind == REFUSED),
    )
    return f"""# ONNX support

`ninja conformance` writes this page. It compiles and runs each backend test of onnx
{onnx.__version__}, and compares floats within 1e-7 + 1e-3 × |expected| (2⁻⁶ for bfloat16) and
integers exactly. [ONNX models](onnx.md) describes the behaviour and the limits.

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
    parser.add_argument("--engine", choices=["tcc", "cc"], default="cc")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--table", type=Path, help="where to write the support table")
    options = parser.parse_args()

    verify = [options.graphcc, "verify", "--engine", options.engine]
    cases = [c for s in SUITES for p in options.patterns for c in sorted((DATA / s).glob(p))]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda case: run_case(case, verify), cases))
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
