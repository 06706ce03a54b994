"""The Keras models that the reader is checked on: each layer, and each family of applications."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers as L
from keras import ops

Maker = Callable[[], keras.Model]
CASES: dict[str, Maker] = {}


def case(make: Maker) -> Maker:
    CASES[make.__name__] = make
    return make


def side_by_side(shape: tuple[int | None, ...], *layers: Any) -> keras.Model:
    """A model that gives each layer the same input."""
    x = keras.Input(shape)
    return keras.Model(x, keras.tree.flatten([layer(x) for layer in layers]))


def tokens(length: int | None = 6) -> tuple[Any, Any]:
    """An input of ids, some of which are 0, and its masked embedding."""
    ids = keras.Input((length,), dtype="int32")
    return ids, L.Embedding(4, 4, mask_zero=True)(ids)


@case
def activations() -> keras.Model:
    names = """linear relu relu6 leaky_relu elu celu selu gelu silu swish mish tanh sigmoid softmax
        log_softmax softplus softsign exponential log_sigmoid hard_sigmoid hard_silu hard_tanh
        hard_shrink soft_shrink tanh_shrink sparse_sigmoid sparse_plus squareplus"""
    return side_by_side(
        (3, 5),
        *(L.Activation(name) for name in names.split()),
        *(L.ReLU(), L.ReLU(0.5), L.ReLU(1.0, 0.1, 0.3), L.ReLU(negative_slope=0.2)),
        *(L.LeakyReLU(0.1), L.ELU(0.7), L.PReLU(), L.PReLU(shared_axes=[1])),
        *(L.Softmax(1), L.Softmax((1, 2))),
    )


@case
def products() -> keras.Model:
    return side_by_side(
        (3, 5),
        *(L.Dense(4, "relu"), L.Dense(2, use_bias=False), L.Dense(2, L.LeakyReLU(0.1))),
        L.EinsumDense("abc,cde->abde", (3, 2, 4), "tanh", bias_axes="d"),
        L.EinsumDense("...x,xy->...y", 4),
        keras.Sequential([L.EinsumDense("abc,bcd->ad", 4, bias_axes="d"), L.RepeatVector(2)]),
    )


def windows(rank: int, order: str = "channels_last") -> keras.Model:
    def layer(stem: str, *arguments: Any, **options: Any) -> Any:
        name = stem.replace("#", f"{rank}D")
        if rank > 1 or not stem.startswith(("Crop", "UpS")):
            options["data_format"] = order
        return getattr(L, name)(*arguments, **options)

    layers = [
        layer("Conv#", 3, 3, activation="relu"),
        layer("Conv#", 2, 2, strides=2, padding="same", use_bias=False),
        layer("Conv#", 2, 2, dilation_rate=2, padding="same"),
        layer("Conv#", 4, 1, groups=2),
        layer("Conv#Transpose", 2, 3, strides=2),
        layer("Conv#Transpose", 2, 3, strides=2, padding="same"),
        layer("Conv#Transpose", 2, 2, strides=3),
        layer("Conv#Transpose", 1, 2, strides=3, padding="same"),
        layer("Conv#Transpose", 1, 3, strides=2, padding="same", output_padding=1),
        layer("Conv#Transpose", 1, 3, strides=2, output_padding=1),
        *(layer(f"{kind}Pooling#", 2) for kind in ("Max", "Average")),
        *(layer(f"{kind}Pooling#", 3, 2, "same") for kind in ("Max", "Average")),
        layer("GlobalMaxPooling#"),
        layer("GlobalAveragePooling#", keepdims=True),
        layer("ZeroPadding#", (1, 2) if rank == 1 else ((1, 2), (0, 1), (2, 0))[:rank]),
        layer("Cropping#", (1, 2) if rank == 1 else ((1, 2), (0, 1), (2, 0))[:rank]),
        layer("UpSampling#", 3 if rank == 1 else (2, 3, 1)[:rank]),
        L.Flatten(order),
    ]
    if rank < 3:
        layers += [
            layer("DepthwiseConv#", 3, strides=2, padding="same", depth_multiplier=2),
            layer("SeparableConv#", 3, 2, dilation_rate=2, depth_multiplier=2, activation="tanh"),
            layer("Conv#Transpose", 1, 4, strides=2, padding="same"),
        ]
    if rank == 1:
        layers.append(layer("Conv#", 2, 3, dilation_rate=2, padding="causal"))
    if order == "channels_first":  # TensorFlow has no such kernel for a CPU
        layers = [each for each in layers if "transpose" not in each.name]
    sizes = (6, 5, 4)[:rank]
    return side_by_side((4, *sizes) if order == "channels_first" else (*sizes, 4), *layers)


CASES |= {f"windows_{rank}d": lambda rank=rank: windows(rank) for rank in (1, 2, 3)}
CASES["channels_first"] = lambda: windows(2, "channels_first")


@case
def images() -> keras.Model:
    return side_by_side(
        (7, 6, 3),
        *(L.Resizing(10, 4), L.Resizing(4, 9, "nearest"), L.Resizing(3, 4, antialias=True)),
        *(L.UpSampling2D((2, 3), interpolation="bilinear"), L.CenterCrop(4, 3)),
        *(L.Rescaling(0.5, -1), L.Rescaling([1, 2, 3.5])),
        *(L.Reshape((-1, 9)), L.Permute((3, 1, 2))),
    )


@case
def identities() -> keras.Model:
    factors = """RandomBrightness RandomColorDegeneration RandomContrast RandomErasing RandomHue
        RandomGaussianBlur RandomGrayscale RandomInvert RandomRotation RandomSaturation RandomShear
        RandomSharpness RandomZoom RandomElasticTransform RandomPerspective Dropout AlphaDropout
        SpatialDropout2D GaussianDropout GaussianNoise"""
    plain = """RandomFlip RandomColorJitter AugMix CutMix MixUp RandAugment Identity
        ActivityRegularization"""
    return side_by_side(
        (4, 4, 3),
        *(getattr(L, name)(0.3) for name in factors.split()),
        *(getattr(L, name)() for name in plain.split()),
        *(L.RandomTranslation(0.2, 0.2), L.RandomPosterization(4)),
    )


@case
def normalizations() -> keras.Model:
    adapted = L.Normalization(axis=(1, 3))
    adapted.adapt(np.random.default_rng(0).normal(1, 2, (8, 3, 2, 4)))
    return side_by_side(
        (3, 2, 4),
        *(L.BatchNormalization(), L.BatchNormalization(1, scale=False)),
        L.BatchNormalization(center=False, trainable=False),
        *(L.LayerNormalization(), L.LayerNormalization((1, 3)), L.LayerNormalization(scale=False)),
        *(
            L.LayerNormalization(rms_scaling=True),
            L.RMSNormalization(),
            L.UnitNormalization((1, 2)),
        ),
        *(L.GroupNormalization(2), L.GroupNormalization(-1), L.GroupNormalization(3, axis=1)),
        *(adapted, L.Normalization(axis=1, mean=[1, 2, 3], variance=[4, 5, 6])),
        L.Normalization(axis=None, mean=0, variance=2, invert=True),
    )


MERGES = (L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum, L.Concatenate)


@case
def merges() -> keras.Model:
    a, b, row = keras.Input((3, 4)), keras.Input((3, 4)), keras.Input((4,))
    outputs = [merge()([a, b]) for merge in MERGES]
    outputs += [L.Add()([a, row, b]), L.Concatenate(1)([a, b, a]), L.Dot(2)([a, b])]
    outputs += [L.Dot(1, normalize=True)([row, row]), L.Dot((2, 1))([a, row])]
    return keras.Model([a, b, row], outputs)


@case
def recurrent() -> keras.Model:
    return side_by_side(
        (None, 3),
        *(L.SimpleRNN(4), L.SimpleRNN(2, "relu", use_bias=False, return_sequences=True)),
        *(L.GRU(4, return_state=True), L.GRU(3, reset_after=False, return_sequences=True)),
        L.LSTM(4, return_sequences=True, return_state=True, go_backwards=True),
        L.LSTM(2, "softsign", "hard_sigmoid"),
        *(L.RNN(L.LSTMCell(2)), L.RNN(L.GRUCell(2)), L.RNN(L.SimpleRNNCell(2))),
        L.TimeDistributed(L.Dense(2)),
    )


@case
def bidirectional() -> keras.Model:
    modes = ("concat", "sum", "mul", "ave", None)
    return side_by_side(
        (4, 3),
        *(L.Bidirectional(L.SimpleRNN(2, return_sequences=True), mode) for mode in modes),
        L.Bidirectional(L.LSTM(2, return_state=True)),
        L.Bidirectional(L.GRU(2), backward_layer=L.LSTM(3, go_backwards=True)),
    )


@case
def initial_states() -> keras.Model:
    x = keras.Input((4, 3))
    _, h, c = L.LSTM(2, return_state=True)(x)
    both = L.Bidirectional(L.GRU(2))(x, initial_state=[h, c])
    return keras.Model(x, [L.LSTM(2, return_sequences=True)(x, initial_state=[h, c]), both])


@case
def stateful() -> keras.Model:
    layers = [L.LSTM(3, stateful=True, return_sequences=True), L.GRU(2, stateful=True)]
    return keras.Sequential([keras.Input(batch_shape=(2, 4, 3)), *layers])


@case
def videos() -> keras.Model:
    return side_by_side(
        (3, 5, 4, 2),
        L.ConvLSTM2D(2, 3, padding="same", return_sequences=True),
        L.ConvLSTM2D(2, 2, strides=2, return_state=True),
        L.TimeDistributed(keras.Sequential([L.Conv2D(2, 2), L.BatchNormalization(), L.Flatten()])),
        keras.Sequential([L.Reshape((3, 20, 2)), L.ConvLSTM1D(2, 3)]),
        keras.Sequential([L.Reshape((3, 5, 2, 2, 2)), L.ConvLSTM3D(1, 2)]),
    )


@case
def masks() -> keras.Model:
    ids, x = tokens()
    layers = [
        *(L.LSTM(2, return_sequences=True), L.GRU(2), L.GlobalAveragePooling1D()),
        L.SimpleRNN(2, return_sequences=True, zero_output_for_mask=True, go_backwards=True),
        *(L.Bidirectional(L.GRU(2, return_sequences=True)), L.Bidirectional(L.LSTM(2))),
    ]
    return keras.Model(ids, [layer(x) for layer in layers])


@case
def masked_merges() -> keras.Model:
    (first, a), (second, b) = tokens(), tokens()
    merged = [merge()([a, b]) for merge in MERGES] + [L.Concatenate(1)([a, b])]
    return keras.Model([first, second], merged + [L.GlobalAveragePooling1D()(y) for y in merged])


def masked_chain(*layers: Any) -> keras.Model:
    """A Sequential model does not write its masks into the file, as a functional one does."""
    start = [keras.Input((6,), dtype="int32"), L.Embedding(4, 4, mask_zero=True)]
    return keras.Sequential([*start, *layers, L.GRU(2)])


CASES["mask_kept"] = lambda: masked_chain(
    *(L.Dense(3), L.Dropout(0.1), L.LayerNormalization(), L.BatchNormalization(), L.ReLU()),
    keras.Sequential([L.Dense(3), L.Activation("tanh")]),
)
CASES["mask_stacked"] = lambda: masked_chain(L.LSTM(2, return_sequences=True))
CASES["mask_dropped"] = lambda: masked_chain(L.Conv1D(2, 1))
CASES["mask_distributed"] = lambda: masked_chain(L.TimeDistributed(L.Dense(2)))
CASES["mask_both_ways"] = lambda: masked_chain(L.Bidirectional(L.LSTM(2, return_sequences=True)))
CASES["masking"] = lambda: keras.Sequential([keras.Input((8, 1)), L.ReLU(), L.Masking(), L.LSTM(2)])


@case
def attention() -> keras.Model:
    q, v, image = keras.Input((3, 4)), keras.Input((5, 4)), keras.Input((2, 3, 4))
    outputs = [
        L.MultiHeadAttention(2, 3)(q, v),
        L.MultiHeadAttention(2, 3, 2, use_bias=False, output_shape=(2, 3))(query=q, value=v, key=v),
        L.MultiHeadAttention(2, 2, use_gate=True)(q, q, use_causal_mask=True),
        L.MultiHeadAttention(1, 2)(q, v, return_attention_scores=True, use_causal_mask=True),
        L.MultiHeadAttention(2, 2)(image, image),
        L.GroupQueryAttention(2, 4, 2)(q, v),
        L.Attention(use_scale=True)([q, v], return_attention_scores=True),
        L.Attention(use_scale=True, score_mode="concat")([q, v, v]),
        L.AdditiveAttention()([q, q], use_causal_mask=True),
    ]
    return keras.Model([q, v, image], keras.tree.flatten(outputs))


@case
def masked_attention() -> keras.Model:
    (first, q), (second, v) = tokens(), tokens(5)
    given = keras.Input((6, 5), dtype="bool")
    own = L.Dense(4)(q)
    outputs = [
        L.MultiHeadAttention(2, 2)(L.Dense(4)(q), L.Dense(4)(v)),
        L.MultiHeadAttention(2, 2, dropout=0.1)(own, own, use_causal_mask=True),
        L.MultiHeadAttention(2, 2)(L.Dense(4)(q), L.Dense(4)(v), attention_mask=given),
        L.GroupQueryAttention(2, 2, 1)(q, v),
        *(L.Attention()([q, v]), L.AdditiveAttention()([q, v])),
    ]
    outputs += [L.GlobalAveragePooling1D()(y) for y in outputs]
    return keras.Model(
        [first, second, given], [*outputs, L.Softmax()(L.Dot(2)([q, v]), mask=given)]
    )


@case
def transformer() -> keras.Model:
    ids, x = tokens()
    for _ in range(2):
        x = L.LayerNormalization()(L.Add()([x, L.MultiHeadAttention(2, 2)(x, x)]))
        x = L.LayerNormalization()(x + L.Dense(4)(L.Dense(8, "gelu")(x)))
    return keras.Model(ids, L.GlobalAveragePooling1D()(x))


@case
def operations() -> keras.Model:
    x = keras.Input((3, 4))
    y = L.Dense(4)(x)
    unary = """abs negative square exp sin cos tanh erf floor ceil sign relu relu6 sigmoid silu
        softplus hard_silu hard_sigmoid gelu softmax log_softmax zeros_like ones_like"""
    outputs = [getattr(ops, name)(x) for name in unary.split()]
    outputs += [getattr(ops, name)(x, axis=1) for name in ("sum", "mean", "max", "min")]
    outputs += [
        *(x + y, 2 - x, x * np.arange(4, dtype="float32"), x / 3, x**2, ops.maximum(x, y)),
        *(ops.log(ops.sqrt(ops.abs(x) + 1)), ops.rsqrt(x * x + 1), ops.minimum(x, 0.5)),
        ops.where(ops.logical_xor(x > 0, ops.logical_not(y <= 0.5)), x, y),
        ops.cast(ops.all(ops.logical_or(x < 1, y >= 0), axis=-1), "float32"),
        *(x @ ops.transpose(y, (0, 2, 1)), ops.clip(x, -1, 0.5), ops.reshape(x, (-1, 2, 6))),
        *(ops.squeeze(ops.expand_dims(x, 1), 1), ops.concatenate([x, y], 1), ops.stack([x, y], 2)),
        *(x[:, 0], x[..., ::-2], x[:, None, 1:, -1]),
    ]
    return keras.Model(x, outputs)


@case
def nested() -> keras.Model:
    def block() -> list[Any]:
        return [L.Dense(4), L.BatchNormalization(), L.Dense(4, trainable=False), L.Dense(4)]

    inner = side_by_side((4,), keras.Sequential(block()), L.Dense(4))
    frozen = keras.Sequential([keras.Input((4,)), *block()])
    frozen.trainable = False
    shared = L.Dense(4, "tanh")
    a, b = keras.Input((4,), name="a"), keras.Input((4,), name="b")
    first, second = inner(shared(a))
    again = inner(frozen(shared(L.Add()([first, shared(b)]))))
    return keras.Model({"b": b, "a": a}, [second, *again, frozen(b)])


@case
def shared_across() -> keras.Model:
    shared = L.Dense(3)
    return side_by_side((3,), keras.Sequential([shared, L.ReLU()]), shared, L.Dense(3))


@case
def other_types() -> keras.Model:
    layers = [L.Rescaling(1 / 255), L.Conv2D(2, 2), L.GlobalMaxPooling2D(), L.Dense(2, lora_rank=1)]
    return keras.Sequential([keras.Input((None, None, 3), dtype="uint8"), *layers])


# Cases that an .h5 file cannot hold.
ONLY_ARCHIVES = {"identities", "other_types"}

# The smallest member of each family, and the side of its image.
APPLICATIONS = {
    "MobileNet": 32,
    "MobileNetV2": 32,
    "MobileNetV3Small": 32,
    "EfficientNetB0": 32,
    "EfficientNetV2B0": 32,
    "ConvNeXtTiny": 32,
    "DenseNet121": 32,
    "NASNetMobile": 32,
    "ResNet50": 32,
    "ResNet50V2": 32,
    "VGG16": 32,
    "Xception": 71,
    "InceptionV3": 75,
    "InceptionResNetV2": 75,
}


def application(name: str) -> keras.Model:
    side = APPLICATIONS[name]
    make = getattr(keras.applications, name)
    return make(weights=None, input_shape=(side, side, 3), classes=10, classifier_activation=None)
