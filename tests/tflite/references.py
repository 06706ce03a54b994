"""Runs a .tflite model on TFLite Micro, or on LiteRT's reference kernels where that cannot."""

import contextlib

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro import runtime

OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
TYPE_CODES = {name: code for code, name in TYPES.items()}
WEIGHTED = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"),
    *("EMBEDDING_LOOKUP", "UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF", "DEQUANTIZE"),
}
Calls = list[list[np.ndarray]]  # the inputs, or the outputs, of each call in turn


def unpack(data: bytes) -> schema.ModelT:
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    for buffer in model.buffers:
        if buffer.offset > 1:
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    return model


def pack(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def name_of(model: schema.ModelT, operator: schema.OperatorT) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    return OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)]


def operators(model: schema.ModelT, first_subgraph: int = 0) -> set[str]:
    graphs = model.subgraphs[first_subgraph:]
    return {name_of(model, op) for graph in graphs for op in graph.operators or []}


def stored(model: schema.ModelT, tensor: schema.TensorT) -> np.ndarray:
    data = np.asarray(model.buffers[tensor.buffer].data, np.uint8)
    if TYPES[tensor.type] != "int4":
        return data.view(TYPES[tensor.type]).reshape(tensor.shape)
    nibbles = np.stack([data << 4, data], 1).view(np.int8) >> 4
    return nibbles.ravel()[: np.prod(tensor.shape)].reshape(tensor.shape)


def real_values(
    model: schema.ModelT, graph: schema.SubGraphT, tensor: schema.TensorT
) -> np.ndarray:
    values, given = stored(model, tensor).astype(np.float32), tensor.quantization
    if given is not None and given.details is not None:
        scales = stored(model, graph.tensors[given.details.scales]).astype(np.float32)
        return values * np.repeat(scales, given.details.blockSize, -1)
    if given is None or given.scale is None:
        return values
    shape = [-1 if axis == given.quantizedDimension else 1 for axis in range(values.ndim)] or []
    return (values - np.float32(given.zeroPoint).reshape(shape)) * np.reshape(given.scale, shape)


def widen_weights(model: schema.ModelT) -> None:
    """Gives float operators float32 weights. TFLite Micro has no other, and LiteRT would round the
    activations to 8 bits."""
    for graph in model.subgraphs:
        for op in graph.operators or []:
            if name_of(model, op) not in WEIGHTED or graph.tensors[op.outputs[0]].type:
                continue
            for tensor in (graph.tensors[k] for k in op.inputs if k >= 0):
                is_narrow = TYPES[tensor.type] in ("float16", "int8", "uint8", "int4")
                if not is_narrow or model.buffers[tensor.buffer].data is None:
                    continue
                data = np.float32(real_values(model, graph, tensor)).ravel().view(np.uint8)
                model.buffers.append(schema.BufferT(data))
                tensor.buffer, tensor.type, tensor.quantization = len(model.buffers) - 1, 0, None
                if name_of(model, op) == "DEQUANTIZE":
                    graph.tensors[op.outputs[0]].buffer, op.opcodeIndex = tensor.buffer, -1
        graph.operators = [op for op in graph.operators or [] if op.opcodeIndex >= 0]


def require_usual_scales(model: schema.ModelT) -> None:
    for given in (tensor.quantization for tensor in model.subgraphs[0].tensors):
        if (
            given is not None
            and given.scale is not None
            and 0 < max(given.scale, default=1) < 1e-30
        ):
            raise RuntimeError("a scale is nearly 0, so that a shift is undefined")


def correct_shapes(model: schema.ModelT) -> None:
    """TFLite Micro trusts each tensor's shape, where the converter writes 1 for any open size."""
    tensors = model.subgraphs[0].tensors
    if any(tensor.shapeSignature is not None for tensor in tensors):
        for details in load_litert(model).get_tensor_details():
            if details["index"] < len(tensors):
                tensors[details["index"]].shape = details["shape"]


def run_micro(model: schema.ModelT, calls: Calls) -> Calls:
    if "SLICE" in operators(model, 1):
        raise RuntimeError("TFLite Micro has no shapes that change in a loop")
    require_usual_scales(model)
    with contextlib.suppress(RuntimeError):  # LiteRT lacks a few of Micro's types
        correct_shapes(model)
    interpreter = runtime.Interpreter.from_bytes(pack(model), arena_size=32 << 20)
    results = []
    for inputs in calls:
        for position, x in enumerate(inputs):
            interpreter.set_input(x, position)
        interpreter.invoke()
        results.append([interpreter.get_output(k) for k in range(len(model.subgraphs[0].outputs))])
    return results


def load_litert(model: schema.ModelT) -> Interpreter:
    kernels = OpResolverType.BUILTIN_REF
    if "LOCAL_RESPONSE_NORMALIZATION" in operators(model):  # whose reference leaves a channel out
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=pack(model), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    return interpreter


def run_litert(model: schema.ModelT, calls: Calls) -> Calls:
    require_usual_scales(model)
    interpreter, graph, results = load_litert(model), model.subgraphs[0], []
    for op in graph.operators:
        is_signed = (
            TYPES[graph.tensors[op.outputs[0]].type] in ("int8", "int16")
            if len(op.outputs)
            else False
        )
        if is_signed and name_of(model, op) == "FULLY_CONNECTED":
            raise RuntimeError("LiteRT rounds FULLY_CONNECTED in a way of its own")
    for inputs in calls:
        for tensor, x in zip(graph.inputs, inputs, strict=True):
            interpreter.set_tensor(tensor, x)
        interpreter.invoke()
        results.append([interpreter.get_tensor(tensor) for tensor in graph.outputs])
    return results
