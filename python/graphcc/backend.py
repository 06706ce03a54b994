"""graphcc as an ONNX backend, for onnx.backend.test and the like."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from .model import Model, load


class Prepared(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if isinstance(inputs, Mapping):
            inputs = [inputs[x.name] for x in self.model.inputs]
        outputs = self.model.run([inputs] if isinstance(inputs, np.ndarray) else inputs)
        return base.namedtupledict("Outputs", [y.name for y in self.model.outputs])(
            *self.model.grouped(outputs)
        )


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        if not cls.supports_device(device):
            raise ValueError(f"the device must be CPU, not {device}")
        options = {name: x for name, x in kwargs.items() if name not in ("rtol", "atol")}
        return Prepared(load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        feed = dict(zip(filter(None, node.input), inputs))
        names = [list(feed), filter(None, node.output)]
        values = ([onnx.ValueInfoProto(name=name) for name in group] for group in names)
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "node", *values),
            opset_imports=[onnx.helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device, **kwargs).run(feed)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


is_compatible, prepare, run_model = Backend.is_compatible, Backend.prepare, Backend.run_model
run_node, supports_device = Backend.run_node, Backend.supports_device
