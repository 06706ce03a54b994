"""Writes random models through TensorFlow's converter, as FOLDER/SEED_FORM.tflite.

A seed decides a chain of steps, its weights and the form that it is converted to. A file that is
there already is kept.
"""

import argparse
import contextlib
import io
import os
import random
from collections.abc import Callable
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from keras import layers  # noqa: E402

Step = Callable[[random.Random, tf.Tensor], tf.Tensor]

# Each form's share of the models, and the bits of its activations.
FORMS = {
    "int8": (8, 8),
    "int8_float_io": (1, 8),
    "int8_uint8_io": (1, 8),
    "16x8": (4, 16),
    "float": (4, 32),
    "float16": (1, 32),
    "dynamic_range": (1, 32),
}
STEPS: list[tuple[Step, set[int]]] = []


def step(*bits: int, weight: int = 1) -> Callable[[Step], Step]:
    """Registers a function of [batch, height, width, channels], for the types that TFLite Micro
    runs it in."""

    def register(function: Step) -> Step:
        STEPS.extend([(function, set(bits or (8, 16, 32)))] * weight)
        return function

    return register


def values(r: random.Random, *shape: int, spread: float = 1) -> np.ndarray:
    return np.random.default_rng(r.getrandbits(32)).normal(0, spread, shape).astype(np.float32)


def filters(r: random.Random, *shape: int) -> np.ndarray:
    """The channels of the last axis differ in scale."""
    gains = np.exp(values(r, shape[-1], spread=0.5))
    return values(r, *shape) * gains / np.float32(np.sqrt(np.prod(shape[:-1])))


def finished(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    if r.random() < 0.8:
        x = tf.nn.bias_add(x, values(r, x.shape[-1], spread=0.5))
    return fused(r, x)


def fused(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    return r.choice([tf.identity, tf.identity, tf.nn.relu, tf.nn.relu6])(x)


def channels(r: random.Random) -> int:
    return r.choice([1, 2, 3, 4, 5, 8, 12, 16, 17, 32, 40])


def window(r: random.Random, x: tf.Tensor) -> tuple[list[int], str]:
    padding = r.choice(["SAME", "VALID"])
    sizes = [r.choice([1, 2, 3, 3, 3, 4, 5]) for _ in range(2)]
    if padding == "VALID":
        sizes = [min(size, limit) for size, limit in zip(sizes, x.shape[1:3], strict=True)]
    return sizes, padding


def spacing(r: random.Random, padding: str) -> dict:
    if padding == "SAME" and r.random() < 0.25:
        return {"strides": [1, 1, 1, 1], "dilations": [r.randint(1, 3), r.randint(1, 3)]}
    return {"strides": [1, *[r.choice([1, 1, 2, 3])] * 2, 1]}


def operand(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    """Something that broadcasts with x."""
    kind = r.randrange(4)
    if kind == 0:
        return tf.constant(values(r, *[r.choice([1, size]) for size in x.shape[r.randint(1, 3) :]]))
    y = tf.nn.conv2d(x, filters(r, 1, 1, x.shape[-1], x.shape[-1]), 1, "SAME")
    return tf.reduce_mean(y, [1, 2], keepdims=True) if kind == 1 else y


@step(weight=6)
def convolution(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    sizes, padding = window(r, x)
    groups = 2 if x.shape[-1] % 2 == 0 and r.random() < 0.15 else 1
    w = filters(r, *sizes, x.shape[-1] // groups, channels(r) * groups)
    return finished(r, tf.nn.conv2d(x, w, padding=padding, **spacing(r, padding)))


@step(weight=3)
def depthwise(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    sizes, padding = window(r, x)
    w = filters(r, *sizes, x.shape[-1], 1) * values(r, r.choice([1, 1, 2, 3]))
    return finished(r, tf.nn.depthwise_conv2d(x, w, padding=padding, **spacing(r, padding)))


@step(weight=2)
def transposed(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    count, size, stride = channels(r), r.randint(1, 4), r.randint(1, 2)
    padding = r.choice(["SAME", "VALID"])
    extra = max(size - stride, 0) * (padding == "VALID")
    shape = [tf.shape(x)[0], *(n * stride + extra for n in x.shape[1:3]), count]
    w = filters(r, size, size, count, x.shape[-1])
    y = tf.nn.conv2d_transpose(x, w, shape, stride, padding)
    return finished(r, tf.ensure_shape(y, [x.shape[0], *shape[1:]]))


@step(weight=3)
def dense(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    depth = int(np.prod(x.shape[r.choice([1, 3]) :]))
    front = [1, 1] if depth != x.shape[3] else x.shape[1:3]
    y = finished(r, tf.reshape(x, [-1, depth]) @ filters(r, depth, channels(r)))
    return tf.reshape(y, [-1, *front, y.shape[-1]])


@step()
def product(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    first = r.random() < 0.5
    return tf.matmul(x, x * values(r, x.shape[-1]), transpose_a=first, transpose_b=not first) / 4


@step(weight=3)
def pool(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    sizes, padding = window(r, x)
    return fused(r, r.choice([tf.nn.max_pool, tf.nn.avg_pool])(x, sizes, r.randint(1, 2), padding))


@step(weight=5)
def arithmetic(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    functions = [tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.math.squared_difference]
    return fused(r, r.choice(functions)(*r.sample([x, operand(r, x)], 2)))


@step()
def extreme(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    return r.choice([tf.maximum, tf.minimum])(x, operand(r, x))


@step(weight=4)
def activation(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    if r.random() < 0.2:
        return tf.nn.leaky_relu(x, r.choice([0.01, 0.2, 1.5]))
    return r.choice([tf.sigmoid, tf.tanh, tf.nn.softmax, tf.nn.relu, tf.abs, tf.nn.silu])(x)


@step(8, 32, weight=3)
def byte_activation(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    slopes = values(r, x.shape[-1], spread=0.3)
    return r.choice(
        [
            lambda: x * tf.nn.relu6(x + 3) * (1 / 6),
            lambda: tf.nn.log_softmax(x),
            lambda: tf.math.l2_normalize(x, -1),
            lambda: tf.math.rsqrt(tf.abs(x) + 0.5),
            lambda: tf.nn.relu(x) + -slopes * tf.nn.relu(-x),
        ]
    )()


@step(32, weight=4)
def real_function(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    return r.choice(
        [
            lambda: r.choice([tf.sin, tf.cos, tf.negative, tf.square, tf.nn.elu, tf.nn.gelu])(x),
            lambda: r.choice([tf.nn.softplus, tf.nn.softsign, tf.nn.selu])(x),
            lambda: r.choice([tf.sqrt, tf.math.log])(tf.abs(x) + 0.1),
            lambda: tf.exp(tf.clip_by_value(x, -1, 1)),
            lambda: x / (tf.abs(operand(r, x)) + 1),
            lambda: tf.pow(tf.abs(x) + 0.5, 1.3),
            lambda: tf.cumsum(x, r.randint(1, 3), r.random() < 0.5, r.random() < 0.5),
            lambda: tf.add_n([x, tf.sin(x), tf.cos(x)]),
            lambda: tf.where(x > 0, x, x * x),
            lambda: tf.nn.local_response_normalization(x, 2, 1.0, 0.3, 0.75),
            lambda: tf.math.top_k(x, r.randint(1, x.shape[-1])).values,
            lambda: tf.tile(x, [1, 1, 2, 1]),
        ]
    )()


@step(weight=2)
def reduction(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    function = r.choice([tf.reduce_mean, tf.reduce_mean, tf.reduce_sum])
    return function(x, r.choice([[1, 2], [1], [-2], [3]]), keepdims=True)


@step(8, 32)
def largest(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    axis = r.randint(1, 3)
    return tf.expand_dims(r.choice([tf.reduce_max, tf.reduce_min])(x, axis), axis)


@step(weight=2)
def join(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    y = tf.nn.conv2d(x, filters(r, 1, 1, x.shape[-1], x.shape[-1]), 1, "SAME")
    return tf.concat([x, y], r.randint(1, 3))


@step(weight=4)
def movement(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    margins = [[0, 0], *([r.randint(0, 2), r.randint(0, 2)] for _ in range(3))]
    axis = r.randint(1, 3)
    size = x.shape[axis]
    cut = r.randrange(size)
    front = [slice(None)] * axis
    return r.choice(
        [
            lambda: tf.pad(x, margins),
            lambda: tf.transpose(x, [0, *r.sample([1, 2, 3], 3)]),
            lambda: x[(*front, slice(cut, None, r.choice([1, 2, -1, -2])))],
            lambda: tf.expand_dims(x[(*front, cut - size * r.randrange(2))], r.randint(1, 3)),
            lambda: tf.slice(x, [cut * (k == axis) for k in range(4)], [-1] * 4),
            lambda: tf.split(x, [cut, -1], axis)[1],
            lambda: tf.reshape(x, [-1, *r.sample(list(x.shape[1:]), 3)]),
        ]
    )()


@step(8, 32, weight=4)
def byte_movement(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    margins = [[0, 0], *([r.randrange(min(n, 3)), r.randrange(min(n, 3))] for n in x.shape[1:])]
    even = [[0, 0], [0, x.shape[1] % 2], [x.shape[2] % 2, 0], [0, -x.shape[3] % 4]]
    axis = r.randint(1, 2)
    return r.choice(
        [
            lambda: tf.pad(x, margins, r.choice(["REFLECT", "SYMMETRIC"])),
            lambda: tf.pad(x, margins, constant_values=0.5),
            lambda: r.choice([tf.nn.space_to_depth, tf.nn.depth_to_space])(tf.pad(x, even), 2),
            lambda: tf.gather(x, [r.randrange(x.shape[axis]) for _ in range(3)], axis=axis),
            lambda: tf.stack(tf.unstack(x, axis=axis)[::-1][:4], r.randint(1, 3)),
            lambda: tf.reverse(x, [axis]),
        ]
    )()


@step(8, 32, weight=2)
def resize(r: random.Random, x: tf.Tensor) -> tf.Tensor:
    size = [r.choice([2 * n, 3 * n, r.randint(1, 12)]) for n in x.shape[1:3]]
    mode = r.randrange(3)
    function = r.choice([tf.raw_ops.ResizeBilinear, tf.raw_ops.ResizeNearestNeighbor])
    return function(images=x, size=size, align_corners=mode == 1, half_pixel_centers=mode == 2)


def chain(seed: int, bits: int, x: tf.Tensor) -> list[tf.Tensor]:
    """The last tensor, and some on the way, which a later step might flatten."""
    r = random.Random(seed)
    steps = [function for function, types in STEPS if bits in types]
    outputs = []
    for _ in range(r.randint(2, 7)):
        y = r.choice(steps)(r, x)
        x = y if np.prod(y.shape[1:]) <= 8000 else x
        if r.random() < 0.25:
            outputs.append(x)
    if bits != 16 and r.random() < 0.1:
        outputs.append(tf.argmax(x, 3, tf.int32))
    return [*outputs, x]


def keras_network(r: random.Random, bits: int, batch: int | None) -> keras.Model:
    x = inputs = keras.Input((r.randint(6, 14), r.randint(6, 14), r.randint(1, 3)), batch)
    for _ in range(r.randint(1, 3)):
        kind = r.choice([layers.Conv2D, layers.SeparableConv2D])
        x = kind(channels(r), 3, r.randint(1, 2), "same")(x)
        x = layers.BatchNormalization(beta_initializer="random_normal")(x)
        x = layers.Activation(r.choice(["relu", "relu6", "swish", "tanh"]))(x)
        if r.random() < 0.5:
            gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
            x = x + x * layers.Dense(x.shape[-1], "sigmoid")(gate)
    x = r.choice([layers.GlobalAveragePooling2D, layers.Flatten])()(x)
    return keras.Model(inputs, layers.Dense(r.randint(2, 12), "softmax")(layers.Dense(40)(x)))


def keras_sequence(r: random.Random, bits: int, batch: int | None) -> keras.Model:
    if r.random() < 0.3:
        inputs = keras.Input((r.randint(2, 9),), batch or 1, "int32")
        x = layers.Embedding(40, 32)(inputs)
    else:
        inputs = keras.Input((r.randint(2, 9), r.randint(1, 6)), batch or 1)
        x = layers.Conv1D(32, 3, padding="causal", dilation_rate=r.randint(1, 2))(inputs)
    cell = r.choice([layers.LSTM, layers.GRU, layers.SimpleRNN])
    options = {"return_sequences": r.random() < 0.5}
    kind = r.randrange(4) if bits == 32 else 0
    if kind == 0:
        x = cell(r.randint(2, 12), unroll=True, **options)(x)
    elif kind == 1:
        x = cell(r.randint(2, 36), stateful=r.random() < 0.6, **options)(x)
    elif kind == 2:
        x = layers.Bidirectional(cell(r.randint(2, 12), **options))(x)
    else:
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
    return keras.Model(inputs, layers.Dense(r.randint(1, 5))(x))


class Stream(tf.Module):
    """Keeps its last inputs in a variable. With floats it also branches and loops on the data."""

    def __init__(self, r: random.Random, bits: int):
        self.shape = [1, r.randint(1, 3), 1, channels(r)]
        first = values(r, 1, 4, 1, self.shape[3]) * r.randrange(2)
        self.history, self.total = tf.Variable(first), tf.Variable(float(r.randrange(2)))
        self.w, self.has_control = filters(r, 5, 1, self.shape[3], channels(r)), bits == 32

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        joined = tf.concat([self.history, x], 1)
        self.history.assign(joined[:, -4:])
        y = tf.nn.conv2d(joined, self.w, 1, "VALID")
        if not self.has_control:
            return y
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: y + self.total.assign_add(0.5), lambda: tf.sin(y))

        def halve(count: tf.Tensor, z: tf.Tensor) -> tuple:
            return count + 1, z * 0.5 + 0.001 * self.total.assign_add(0.25)

        def is_large(count: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
            return (count < 6) & (tf.reduce_max(z) > 0.3)

        count, y = tf.while_loop(is_large, halve, [0, y])
        return y + tf.cast(count, tf.float32)


def converter_for(r: random.Random, bits: int) -> tuple[tf.lite.TFLiteConverter, tf.TensorSpec]:
    batch, kind = r.choice([None, 1, 1, 2]), r.randrange(20)
    if kind < 3:
        model = (keras_sequence if kind else keras_network)(r, bits, batch)
        spec = tf.TensorSpec(model.input.shape, model.input.dtype)
        return tf.lite.TFLiteConverter.from_keras_model(model), spec
    if kind == 3 and bits != 16:
        module = Stream(r, bits)
        function, spec = module.__call__, tf.TensorSpec(module.shape)
    else:
        module, seed = tf.Module(), r.getrandbits(32)
        spec = tf.TensorSpec([batch, r.randint(1, 12), r.randint(1, 12), channels(r)])

        def function(x: tf.Tensor) -> list[tf.Tensor]:
            return chain(seed, bits, x)

    traced = tf.function(function, autograph=False).get_concrete_function(spec)
    return tf.lite.TFLiteConverter.from_concrete_functions([traced], module), spec


def form_of(seed: int) -> str:
    return random.Random(-seed).choices(list(FORMS), [share for share, _ in FORMS.values()])[0]


def convert(seed: int, form: str) -> bytes:
    r, bits = random.Random(seed), FORMS[form][1]
    keras.utils.set_random_seed(seed)
    converter, spec = converter_for(r, bits)
    shape = [size or 1 for size in spec.shape]
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if bits < 32:
        samples = [values(r, *shape) * r.choice([1, 2]) + r.choice([0, 1]) for _ in range(4)]
        if spec.dtype == tf.int32:
            samples = [np.abs(x * 4).astype(np.int32) % 10 for x in samples]
        converter.representative_dataset = lambda: ([x] for x in samples)
        converter._experimental_variable_quantization = True
        converter._experimental_disable_per_channel = r.random() < 0.15
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide if bits == 16 else sets.TFLITE_BUILTINS_INT8]
        boundary = {"int8": tf.int8, "int8_uint8_io": tf.uint8, "16x8": tf.int16}
        converter.inference_output_type = boundary.get(form, tf.float32)
        if spec.dtype == tf.float32:
            converter.inference_input_type = converter.inference_output_type
    converter._experimental_use_buffer_offset = bits == 32 and r.random() < 0.1
    with contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seeds", nargs="+", help="SEED or FIRST..LAST")
    options = parser.parse_args()
    spans = [[int(end) for end in span.split("..")] for span in options.seeds]
    options.folder.mkdir(parents=True, exist_ok=True)
    for seed in (seed for span in spans for seed in range(span[0], span[-1] + 1)):
        path = options.folder / f"{seed:04}_{form_of(seed)}.tflite"
        try:
            if not path.exists():
                path.write_bytes(convert(seed, form_of(seed)))
        except Exception as error:  # the converter raises many kinds
            print(f"{path.stem}: not converted: {str(error).strip()[:200]}", flush=True)


if __name__ == "__main__":
    main()
