"""From PyTorch, by way of ONNX in memory: `from_torch`, and the back end of torch.compile."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .model import Model, load

MOST_EXPORTS = 8  # of one graph


def onnx_bytes(net: Any, inputs: tuple[Any, ...], dynamic_shapes: Any) -> bytes:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        exported = torch.onnx.export(
            net, inputs, dynamic_shapes=dynamic_shapes, dynamo=True, optimize=False, verbose=False
        )
    assert exported is not None
    check_is_pure(exported.exported_program)
    data: bytes = exported.model_proto.SerializeToString()
    return data


def check_is_pure(program: Any) -> None:
    if any(spec.kind.name.endswith("MUTATION") for spec in program.graph_signature.output_specs):
        raise ValueError("it changes an input or a buffer in place")
    for node in program.graph.nodes:
        name = str(node.target)
        is_dropout = "dropout" in name and node.args[1] and node.args[2]
        if is_dropout or name.startswith(
            ("aten.rand", "aten.bernoulli", "aten.normal", "aten.uniform")
        ):
            raise ValueError(f"{name} draws PyTorch's random numbers")


class Boxed:
    """Dynamo passes a float that may vary as a tensor, of which the graph takes the item."""

    def __init__(self, value: float) -> None:
        self.item = lambda: value


class Frozen(torch.nn.Module):
    """Dynamo's graph with its weights and numbers bound, as a function of the other tensors."""

    def __init__(self, compiled: Compiled, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.graph, self.inputs, self.sizes = compiled.graph, compiled.inputs, compiled.sizes
        self.numbers = [
            Boxed(x.item()) if k in compiled.boxed else None if torch.is_tensor(x) else x
            for k, x in enumerate(arguments)
        ]
        self.weights = compiled.weights
        for k in self.weights:
            self.register_buffer(f"weight{k}", arguments[k].detach())

    def forward(self, tensors: list[torch.Tensor]) -> Any:
        given = dict(zip(self.inputs, tensors)) | {
            k: getattr(self, f"weight{k}") for k in self.weights
        }
        given |= {k: given[source].shape[axis] for k, (source, axis) in self.sizes.items()}
        return self.graph(*(given.get(k, x) for k, x in enumerate(self.numbers)))


class Recomputed(torch.autograd.Function):
    """Gives the compiled results. If gradients are asked for, PyTorch runs the graph for them."""

    @staticmethod
    def forward(context: Any, graph: Any, results: list[Any], *arguments: Any) -> Any:
        context.graph = graph
        context.numbers = [None if torch.is_tensor(x) else x for x in arguments]
        context.save_for_backward(*(x if torch.is_tensor(x) else None for x in arguments))
        return tuple(results)

    @staticmethod
    def backward(context: Any, *seeds: Any) -> Any:
        is_nested, needs = torch.is_grad_enabled(), context.needs_input_grad[2:]
        with torch.enable_grad():
            pairs = zip(context.saved_tensors, context.numbers)
            arguments = [number if x is None else x.view_as(x) for x, number in pairs]
            used = [
                (y, seed) for y, seed in zip(context.graph(*arguments), seeds) if y.requires_grad
            ]
            outputs, seeds = zip(*used)
            wanted = [x for x, is_needed in zip(arguments, needs) if is_needed]
            found = iter(
                torch.autograd.grad(
                    outputs, wanted, seeds, create_graph=is_nested, allow_unused=True
                )
            )
        return None, None, *(next(found) if is_needed else None for is_needed in needs)


class Compiled:
    """One of Dynamo's graphs. Each version of its weights has a model of its own."""

    def __init__(self, graph: Any, options: dict[str, Any]) -> None:
        self.graph, self.options = graph, {"threads": torch.get_num_threads()} | options
        nodes = [node for node in graph.graph.nodes if node.op == "placeholder"]
        values = [node.meta["example_value"] for node in nodes]
        self.boxed = [
            k for k, node in enumerate(nodes) if {x.target for x in node.users} == {"item"}
        ]
        tensors = [k for k, x in enumerate(values) if torch.is_tensor(x) and k not in self.boxed]
        self.weights = [k for k in tensors if is_weight(nodes[k])]
        self.inputs = [k for k in tensors if k not in self.weights]
        axes = {
            str(size): (k, axis) for k in self.inputs for axis, size in enumerate(values[k].shape)
        }
        self.sizes = {
            k: axes[str(x)]
            for k, x in enumerate(values)
            if isinstance(x, torch.SymInt) and str(x) in axes
        }
        self.numbers = [k for k in range(len(values)) if k not in tensors and k not in self.sizes]
        self.shapes = [
            {
                axis: torch.export.Dim.AUTO
                for axis, n in enumerate(values[k].shape)
                if not isinstance(n, int)
            }
            for k in self.inputs
        ]
        self.models: dict[Any, tuple[Model, list[Any]]] = {}
        self.has_failed, self.lock = False, threading.Lock()

    def model_for(self, arguments: Sequence[Any]) -> Model:
        weights = [arguments[k] for k in self.weights]
        key = (
            *[(x.data_ptr(), 0 if x.is_inference() else x._version) for x in weights],
            *[arguments[k].item() if k in self.boxed else arguments[k] for k in self.numbers],
        )
        with self.lock:
            if key not in self.models:
                if len(self.models) == MOST_EXPORTS:
                    raise ValueError("its weights or its numbers keep changing")
                if any(torch.is_tensor(x) and not x.is_cpu for x in arguments):
                    raise ValueError("its tensors are not on the CPU")
                inputs = [arguments[k].detach().clone() for k in self.inputs]
                data = onnx_bytes(Frozen(self, arguments).eval(), (inputs,), (self.shapes,))
                # The weights are kept, so that no others take their addresses.
                self.models[key] = load(data, **self.options), [x.detach() for x in weights]
            return self.models[key][0]

    def __call__(self, *arguments: Any) -> Any:
        if self.has_failed:
            return self.graph(*arguments)
        try:
            inputs = [arguments[k].detach().numpy() for k in self.inputs]
            results = [torch.from_numpy(y) for y in self.model_for(arguments).run(inputs)]
        except Exception as error:
            outputs = self.graph(*arguments)  # which raises if the fault is the caller's
            self.has_failed = True
            self.models.clear()
            while error.__cause__:
                error = error.__cause__  # type: ignore[assignment]
            reason = str(error).strip().partition("\n")[0]
            warnings.warn(f"graphcc leaves a graph to PyTorch: {reason}", stacklevel=2)
            return outputs
        if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in arguments):
            return Recomputed.apply(self.graph, results, *arguments)
        return results


def is_weight(node: Any) -> bool:
    """A parameter or a buffer, which Dynamo marks as static."""
    is_marked = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return bool(is_marked) or isinstance(node.meta["example_value"], torch.nn.Parameter)


def backend(
    graph: Any, example_inputs: Any, options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    """`torch.compile(net, backend="graphcc")`. Its `options` are those of `graphcc.load`."""
    results = graph.graph.output_node().args[0]
    if not all(torch.is_tensor(getattr(y, "meta", {}).get("example_value")) for y in results):
        warnings.warn(
            "graphcc leaves a graph to PyTorch: not all its results are tensors", stacklevel=2
        )
        return graph
    return Compiled(graph, options or {})
