"""Exports networks for detection, segmentation, speech, video and text, in the zoo's layout.

usage: export_families.py OUT_DIR [NAME ...]
"""

from collections.abc import Callable

import export_zoo
import timm
import torch
import torchvision
import transformers
from export_zoo import Case, Field, conv_bn_relu, image_model, text_inputs
from torch import Tensor, nn


class DetectorHeads(nn.Module):
    """A detector up to its scores and boxes."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.backbone: Callable[[Tensor], dict[str, Tensor]] = detector.get_submodule("backbone")
        self.head: Callable[[list[Tensor]], dict[str, Tensor]] = detector.get_submodule("head")

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.head(list(self.backbone(x).values())).values())


class Item(nn.Module):
    """One of the results of a network that takes one input."""

    def __init__(self, net: nn.Module, key: str) -> None:
        super().__init__()
        self.net, self.key = net, key

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.net(x)[self.key]
        return result


class LineReader(nn.Module):
    """Text recognition: convolutions over a line of text, and recurrent layers along it."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, pool in [(1, 64, 2), (64, 128, 2), (128, 256, 1), (256, 256, 1)]:
            layers += [conv_bn_relu(inputs, outputs, 3, padding=1), nn.MaxPool2d((2, pool))]
        self.look = nn.Sequential(*layers, conv_bn_relu(256, 256, (2, 1)))
        self.follow = nn.LSTM(256, 128, 2, batch_first=True, bidirectional=True)
        self.letters = nn.Linear(256, 97)

    def forward(self, x: Tensor) -> Tensor:
        columns = self.look(x).squeeze(2).transpose(1, 2)
        return torch.log_softmax(self.letters(self.follow(columns)[0]), 2)


def ssdlite() -> Case:
    detector = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    return image_model(DetectorHeads(detector), 320)


def deeplab() -> Case:
    net = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return image_model(Item(net, "out"), 320)


def segformer() -> Case:
    config = transformers.SegformerConfig(num_labels=19)
    return image_model(Item(transformers.SegformerForSemanticSegmentation(config), "logits"), 256)


def conformer() -> Case:
    config = transformers.Wav2Vec2ConformerConfig(
        hidden_size=256,
        num_hidden_layers=4,
        num_attention_heads=4,
        intermediate_size=1024,
        conv_dim=[128] * 7,
        position_embeddings_type="rotary",
    )
    net = Item(transformers.Wav2Vec2ConformerModel(config), "last_hidden_state")
    return net, (torch.randn(1, 64000),)


def t5_encoder() -> Case:
    config = transformers.T5Config(
        d_model=256, d_ff=640, num_layers=4, num_heads=4, feed_forward_proj="gated-gelu"
    )
    return Field(transformers.T5EncoderModel(config), "last_hidden_state"), text_inputs(512)


MODELS: dict[str, Callable[[], Case]] = {
    "ssdlite": ssdlite,
    "deeplab": deeplab,
    "segformer": segformer,
    "conformer": conformer,
    "r2plus1d": lambda: (torchvision.models.video.r2plus1d_18(), (torch.randn(1, 3, 8, 56, 56),)),
    "crnn": lambda: (LineReader(), (torch.randn(1, 1, 32, 256),)),
    "t5_encoder": t5_encoder,
    "swin": lambda: image_model(timm.create_model("swin_tiny_patch4_window7_224")),
    "mobilevit": lambda: image_model(timm.create_model("mobilevit_xs"), 256),
    "densenet": lambda: image_model(torchvision.models.densenet121()),
}

if __name__ == "__main__":
    export_zoo.main(MODELS)
