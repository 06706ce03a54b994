"""Exports causal audio networks from PyTorch, with time as a named size, and their results.

Each is exported by both of PyTorch's exporters. None knows of blocks, but for `amplifier_by_hand`,
which takes and returns the history of each layer.

usage: export_streams.py OUT_DIR [NAME ...]
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from export_more import Amplifier as WaveNet
from torch import Tensor, nn
from torch.nn import functional

LENGTH = 19200
DILATIONS = [2**k for k in range(10)]


class Stack(nn.Module):
    def __init__(self, before: int, channels: int, after: int) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(before, channels, 1), nn.Conv1d(channels, after, 1)
        self.convs = nn.ModuleList(nn.Conv1d(channels, channels, 3, dilation=d) for d in DILATIONS)
        self.mixes = nn.ModuleList(nn.Conv1d(1, channels, 1, bias=False) for _ in DILATIONS)
        self.ones = nn.ModuleList(nn.Conv1d(channels, channels, 1) for _ in DILATIONS)

    def forward(
        self, x: Tensor, dry: Tensor, head: Tensor | None, widen: Callable[[Tensor, int], Tensor]
    ) -> tuple[Tensor, Tensor]:
        x = self.first(x)
        for conv, mix, one, dilation in zip(
            self.convs, self.mixes, self.ones, DILATIONS, strict=True
        ):
            z = conv(widen(x, 2 * dilation))
            length = z.shape[2]
            z = torch.tanh(z + mix(dry)[:, :, -length:])
            head = z if head is None else head[:, :, -length:] + z
            x = x[:, :, -length:] + one(z)
        return x, self.last(head)


class Amplifier(nn.Module):
    """The standard model of the Neural Amp Modeler: the input is padded once, and layers crop."""

    def __init__(self) -> None:
        super().__init__()
        self.wide, self.narrow = Stack(1, 16, 8), Stack(16, 8, 1)

    def through(self, dry: Tensor, widen: Callable[[Tensor, int], Tensor]) -> Tensor:
        x, head = self.wide(dry, dry, None, widen)
        return self.narrow(x, dry, head, widen)[1]

    def forward(self, dry: Tensor) -> Tensor:
        return self.through(functional.pad(dry, (4 * sum(DILATIONS), 0)), lambda x, _: x)


class AmplifierByHand(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.amplifier = Amplifier()

    def forward(self, dry: Tensor, *histories: Tensor) -> tuple[Tensor, ...]:
        kept: list[Tensor] = []

        def widen(x: Tensor, count: int) -> Tensor:
            x = torch.cat([histories[len(kept)], x], 2)
            kept.append(x[:, :, -count:])
            return x

        return self.amplifier.through(dry, widen), *kept


class TemporalNetwork(nn.Module):
    """A TCN: each convolution pads both ends, and the later end is cut off."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(1, width, 1), nn.Linear(width, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, width, 7, dilation=4**k, padding=6 * 4**k),
                nn.BatchNorm1d(width),
                nn.PReLU(width),
            )
            for k in range(5)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for k, block in enumerate(self.blocks):
            x = x + block(x)[:, :, : -6 * 4**k]
        return self.last(x.transpose(1, 2)).transpose(1, 2)


class RecurrentAmplifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.last = nn.LSTM(1, 24, 2, batch_first=True), nn.Linear(24, 1)
        self.start = nn.Parameter(torch.randn(2, 2, 1, 24) / 4)

    def forward(self, x: Tensor) -> Tensor:
        hidden, _ = self.lstm(x.transpose(1, 2), (self.start[0], self.start[1]))
        return x + self.last(hidden).transpose(1, 2)


class Demucs(nn.Module):
    """A denoiser that pads nothing, and so looks ahead: strides, an LSTM, and skips."""

    def __init__(self) -> None:
        super().__init__()
        pairs = [(1, 16), (16, 32), (32, 64)]
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv1d(a, b, 8, 4), nn.ReLU(), nn.Conv1d(b, 2 * b, 1), nn.GLU(1))
            for a, b in pairs
        )
        self.lstm = nn.LSTM(64, 64, 2)
        self.up = nn.ModuleList(
            nn.Sequential(nn.Conv1d(b, 2 * b, 1), nn.GLU(1), nn.ConvTranspose1d(b, a, 8, 4))
            for a, b in pairs[::-1]
        )

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(x := down(x))
        x = self.lstm(x.permute(2, 0, 1))[0].permute(1, 2, 0)
        for up in self.up:
            x = up(x + skips.pop()[..., : x.shape[-1]])
        return x


class Encodec(nn.Module):
    """The encoder and the decoder from transformers, whose padding depends on the length."""

    def __init__(self, padding: str) -> None:
        super().__init__()
        config = transformers.EncodecConfig(num_filters=8, hidden_size=32, pad_mode=padding)
        codec = transformers.EncodecModel(config)
        self.encoder, self.decoder = codec.encoder, codec.decoder

    def forward(self, x: Tensor) -> Tensor:
        return self.decoder(self.encoder(x))


class Spotter(nn.Module):
    """A spectrogram, convolutions over it, and a GRU."""

    def __init__(self) -> None:
        super().__init__()
        self.window = nn.Parameter(torch.hann_window(256))
        self.conv, self.gru = nn.Conv2d(1, 8, 3, (2, 1)), nn.GRU(8 * 32, 16, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.pad(x[:, 0], (192, 0))
        spectrum = torch.stft(x, 256, 64, window=self.window, center=False, return_complex=False)
        x = torch.log1p(spectrum.square().sum(-1))[:, None]
        x = functional.max_pool2d(self.conv(functional.pad(x, (2, 0))).relu(), 2)
        return self.gru(x.flatten(1, 2).transpose(1, 2))[0].transpose(1, 2)


MODELS: dict[str, Callable[[], nn.Module]] = {
    "amplifier": Amplifier,
    "amplifier_by_hand": AmplifierByHand,
    "wavenet": WaveNet,
    "tcn": TemporalNetwork,
    "lstm": RecurrentAmplifier,
    "demucs": Demucs,
    "encodec": lambda: Encodec("constant"),
    "encodec_reflect": lambda: Encodec("reflect"),
    "spotter": Spotter,
}
# The newer exporter fixes the length of a recurrent layer.
TRACED_ONLY = {"amplifier_by_hand", "lstm", "demucs", "encodec", "encodec_reflect", "spotter"}


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    net, x = MODELS[name]().eval(), torch.randn(1, 1, LENGTH) / 2
    shapes = [(1, c, 2 * d) for c in (16, 8) for d in DILATIONS] if "hand" in name else []
    inputs = (x, *map(torch.zeros, shapes))
    names = {
        "input_names": ["x", *(f"past.{k}" for k in range(len(shapes)))],
        "output_names": ["y", *(f"next.{k}" for k in range(len(shapes)))],
    }
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        net, inputs, folder / "traced.onnx", dynamo=False, dynamic_axes={"x": {2: "time"}}, **names
    )
    if name not in TRACED_ONLY:
        torch.onnx.export(
            net, inputs, folder / "dynamo.onnx", dynamic_shapes=[{2: "time"}],
            external_data=False, verbose=False, **names,
        )  # fmt: skip
    if not shapes:
        np.save(folder / "x.npy", x.numpy())
        np.save(folder / "y.npy", net(x).detach().numpy())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    for model in sys.argv[2:] or MODELS:
        export(model, Path(sys.argv[1]) / model)
        print("exported", model, flush=True)
