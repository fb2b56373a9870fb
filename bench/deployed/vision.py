"""Detection, segmentation, classification, and models from image to image."""

from __future__ import annotations

import torch
import transformers as hf
from torch import nn
from torchvision import models

from deployed.exporters import dynamo, keeping, torchscript
from export import Feeds, image


def detr() -> tuple[nn.Module, Feeds]:
    backbone = hf.ResNetConfig(depths=[1, 1, 1, 1], out_features=["stage4"])
    config = hf.DetrConfig(backbone_config=backbone, encoder_layers=2, decoder_layers=2, num_labels=91)
    return keeping(hf.DetrForObjectDetection(config), "logits", "pred_boxes", pixel_values=image(320))


class MeanOfQueries(nn.Module):
    """RT-DETR orders its queries by their scores, and rounding can swap two that are close."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        found = self.detector(x)
        return found.logits.mean(1), found.pred_boxes.mean(1)


def rt_detr() -> tuple[nn.Module, Feeds]:
    widths = [64, 128, 256, 512]
    backbone = hf.RTDetrResNetConfig(
        depths=[1, 1, 1, 1], hidden_sizes=widths, layer_type="basic", out_indices=[2, 3, 4]
    )
    config = hf.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=widths[1:],
        hidden_expansion=0.5,
        decoder_layers=2,
        num_labels=80,
    )
    return MeanOfQueries(hf.RTDetrForObjectDetection(config)), {"image": image(320)}


class SsdLite(nn.Module):
    """Up to the scores and the offsets of each anchor."""

    def __init__(self) -> None:
        super().__init__()
        self.model = models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        heads = self.model.head(list(self.model.backbone(x).values()))
        return heads["cls_logits"].softmax(-1), heads["bbox_regression"]


def segformer() -> tuple[nn.Module, Feeds]:
    config = hf.SegformerConfig(depths=[1, 1, 1, 1], num_labels=150)
    return keeping(hf.SegformerForSemanticSegmentation(config), "logits", pixel_values=image(384))


def lraspp() -> tuple[nn.Module, Feeds]:
    model = models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)
    return keeping(model, "out", input=image(384))


class LabelMap(nn.Module):
    """DeepLabV3, with the probability of each pixel's best class."""

    def __init__(self) -> None:
        super().__init__()
        self.model = models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)["out"].softmax(1).amax(1)


def swin() -> tuple[nn.Module, Feeds]:
    model = models.SwinTransformer([4, 4], 96, [2, 2, 2, 2], [3, 6, 12, 24], [7, 7])
    return model, {"image": image(224)}


def swin_v2() -> tuple[nn.Module, Feeds]:
    config = hf.Swinv2Config(image_size=256, window_size=8, depths=[2, 2], num_heads=[3, 6])
    return keeping(hf.Swinv2ForImageClassification(config), "logits", pixel_values=image(256))


def mobilevit() -> tuple[nn.Module, Feeds]:
    config = hf.MobileViTConfig(hidden_sizes=[96, 120, 144], neck_hidden_sizes=[16, 32, 48, 64, 80, 96, 384])
    return keeping(hf.MobileViTForImageClassification(config), "logits", pixel_values=image(256))


def padded_block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [
        nn.ReflectionPad2d(kernel // 2),
        nn.Conv2d(inputs, outputs, kernel, stride),
        nn.InstanceNorm2d(outputs, affine=True),
        nn.ReLU(),
    ]


class StyleTransfer(nn.Module):
    """Johnson's network: mirrored edges and instance norms."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(
            *padded_block(3, 32, 9), *padded_block(32, 64, 3, 2), *padded_block(64, 128, 3, 2)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(*padded_block(128, 128, 3), *padded_block(128, 128, 3)[:-1]) for _ in range(2)
        )
        self.up = nn.Sequential(
            nn.Upsample(scale_factor=2),
            *padded_block(128, 64, 3),
            nn.Upsample(scale_factor=2),
            *padded_block(64, 32, 3),
            *padded_block(32, 3, 9)[:2],
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.down(x)
        for block in self.blocks:
            x = x + block(x)
        return self.up(x)


class SuperResolution(nn.Module):
    """Real-ESRGAN's compact network, which enlarges four times with a pixel shuffle."""

    def __init__(self) -> None:
        super().__init__()
        layers = [
            layer for width in (3, 64, 64, 64) for layer in (nn.Conv2d(width, 64, 3, 1, 1), nn.PReLU(64))
        ]
        self.body = nn.Sequential(*layers, nn.Conv2d(64, 48, 3, 1, 1), nn.PixelShuffle(4))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + nn.functional.interpolate(x, scale_factor=4.0)


EXPORTS = {
    "detr": torchscript(detr),
    "rt_detr_dynamo": dynamo(rt_detr),
    "ssdlite": torchscript(lambda: (SsdLite(), {"image": image(320)})),
    "segformer": torchscript(segformer),
    "lraspp_dynamo": dynamo(lraspp),
    "deeplab_v3": torchscript(lambda: (LabelMap(), {"image": image(320)})),
    "swin": torchscript(swin),
    "swin_v2_dynamo": dynamo(swin_v2),
    "mobilevit_dynamo": dynamo(mobilevit),
    "shufflenet_v2": torchscript(lambda: (models.shufflenet_v2_x1_0(), {"image": image(224)})),
    "densenet": torchscript(lambda: (models.DenseNet(block_config=(4, 6, 8, 6)), {"image": image(224)})),
    "style_transfer": torchscript(lambda: (StyleTransfer(), {"image": image(160)})),
    "super_resolution_dynamo": dynamo(lambda: (SuperResolution(), {"image": image(128)})),
}
