"""Exports torchvision's two-stage detectors, for images of any size.

The ResNet-50 in them is trained. The rest is seeded, and scaled so that scores lie well apart: with
near-ties, the last bits would decide which boxes are kept.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import safetensors.torch
import torch
import trained_cases
import trained_inputs
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torchvision.models import detection
from trained_cases import Case

LEAST, MOST = 48, 160
SIZES = [(96, 128), (LEAST, MOST), (MOST, MOST), (131, 77), (LEAST, LEAST), (101, 150)]
# Far below the defaults, to keep the check short.
SETTINGS = {
    "min_size": 128,
    "max_size": 224,
    "num_classes": 5,
    "rpn_pre_nms_top_n_test": 50,
    "rpn_post_nms_top_n_test": 30,
    "box_score_thresh": 0.5,
    "box_detections_per_img": 10,
}


def photograph(number: int, height: int, width: int) -> Any:
    image = PIL.Image.open(trained_inputs.photographs()[number % 2]).resize((width, height))
    return np.ascontiguousarray(np.asarray(image, np.float32).transpose(2, 0, 1) / 255)


def spread_outputs(net: nn.Module, deviations: dict[nn.Module, float], image: Tensor) -> None:
    """Scales each of these layers so that, on the image, its outputs have that deviation."""

    def rescale(layer: Any, _: object, output: Tensor) -> Tensor:
        factor = deviations.pop(layer) / output.std() if layer in deviations else 1
        layer.weight *= factor
        layer.bias *= factor
        return output * factor

    hooks = [layer.register_forward_hook(rescale) for layer in deviations]
    with torch.no_grad():
        net([image])
    for hook in hooks:
        hook.remove()


def export(make: Callable[..., Any], outputs: list[str], path: Path) -> Case:
    torch.manual_seed(0)
    net = make(weights=None, weights_backbone=None, **SETTINGS).eval()
    trained = hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")
    loaded = net.backbone.body.load_state_dict(safetensors.torch.load_file(trained), strict=False)
    assert not loaded.missing_keys
    images = [photograph(k, *size) for k, size in enumerate(SIZES)]
    example = torch.from_numpy(images[0])
    proposer, classifier = net.rpn.head, net.roi_heads.box_predictor
    deviations = {proposer.cls_logits: 1, proposer.bbox_pred: 0.3}
    deviations |= {classifier.cls_score: 1.5, classifier.bbox_pred: 1}
    if "masks" in outputs:
        deviations[net.roi_heads.mask_predictor.mask_fcn_logits] = 2
    spread_outputs(net, deviations, example)
    torch.onnx.export(
        net,
        ([example],),
        path,
        input_names=["image"],
        output_names=outputs,
        dynamic_axes={"image": {1: "height", 2: "width"}},
        opset_version=17,
        dynamo=False,
    )
    options = f"--dim height={LEAST}..{MOST} --dim width={LEAST}..{MOST} --max-size 256"
    return Case(options, [{"image": image} for image in images])


def faster_rcnn(path: Path) -> Case:
    return export(detection.fasterrcnn_resnet50_fpn, ["boxes", "labels", "scores"], path)


def mask_rcnn(path: Path) -> Case:
    return export(detection.maskrcnn_resnet50_fpn, ["boxes", "labels", "scores", "masks"], path)


if __name__ == "__main__":
    trained_cases.main({"faster_rcnn": faster_rcnn, "mask_rcnn": mask_rcnn})
