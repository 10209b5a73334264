"""Small untrained timm and Hugging Face models."""

import numpy as np
import pytest
import timm
import torch
import transformers as hf
from models import BARE, autograd, distance, picture, seeded, with_trained_norms
from PIL import Image
from torch import nn

from xai_widget import explain

TRANSFORMER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 64}
PHOTOGRAPH = Image.fromarray((255 * picture(3, 90, 120)).byte().permute(1, 2, 0).numpy())


class LinearProbe(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone, self.head = (
            hf.Dinov2Model(hf.Dinov2Config(**TRANSFORMER, patch_size=8)),
            nn.Linear(32, 4),
        )

    def forward(self, x):
        return self.head(self.backbone(x).pooler_output)


MODELS = {
    "ViT": (lambda: timm.create_model("vit_tiny_patch16_224", img_size=64, depth=2), 4),
    "DeiT": (lambda: timm.create_model("deit_tiny_distilled_patch16_224", img_size=64, depth=2), 4),
    "Swin": (
        lambda: timm.create_model("swin_tiny_patch4_window7_224", img_size=64, embed_dim=12, depths=(1,) * 4),
        2,
    ),
    "ConvNeXt": (lambda: timm.create_model("convnext_atto", depths=(1, 1, 1, 1)), 2),
    "EfficientNet": (lambda: timm.create_model("test_efficientnet"), 2),
    "Hugging Face ViT": (
        lambda: hf.ViTForImageClassification(hf.ViTConfig(**TRANSFORMER, intermediate_size=32)),
        4,
    ),
    "DINOv2": (LinearProbe, 8),
}


@pytest.mark.parametrize("name", MODELS)
def test_gradients_are_right_and_gradcam_finds_the_last_grid(name):
    build, side = MODELS[name]
    model, image = with_trained_norms(seeded(build)).eval(), picture(3, 64, 64)
    result = explain(model, image, methods=["gradient", "gradcam"], metric_weights={})
    expected = autograd(lambda x: getattr(out := model(x), "logits", out), image, result.target)
    assert distance(result.attributions["gradient"], expected) < 2e-3
    assert not result.errors and result.attributions["gradcam"].shape == (1, side, side)


def test_gradcam_on_a_vit_reads_the_tokens_before_the_last_attention():
    model, image, kept = seeded(MODELS["ViT"][0]).eval(), picture(3, 64, 64), []
    result = explain(model, image, methods=["gradcam"], metric_weights={})
    model.blocks[-1].norm1.register_forward_hook(lambda *arguments: kept.append(arguments[2]))
    (slopes,) = torch.autograd.grad(model(image[None]).max(), kept)
    assert result.details["gradcam"] == "blocks.1.norm1"
    expected = (kept[0][0, 1:] @ slopes[0, 1:].mean(0)).relu().view(1, 4, 4)
    assert distance(result.attributions["gradcam"], expected) < 1e-4


def test_a_timm_model_brings_its_transform_and_labels(smoothgrad):
    model = seeded(lambda: timm.create_model("test_resnet")).eval()
    tensor = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(PHOTOGRAPH)
    assert distance(smoothgrad(model, PHOTOGRAPH, "tabby"), autograd(model, tensor, 281)) < 2e-3


def test_a_hugging_face_model_brings_its_processor_and_labels(smoothgrad, tmp_path):
    config = hf.ViTConfig(**TRANSFORMER, intermediate_size=32, id2label={0: "no", 1: "yes"})
    processor = hf.ViTImageProcessor(size={"height": 64, "width": 64})
    for part in (seeded(lambda: hf.ViTForImageClassification(config)), processor):
        part.save_pretrained(tmp_path)
    model = hf.AutoModelForImageClassification.from_pretrained(tmp_path)
    tensor = processor(PHOTOGRAPH, return_tensors="pt").pixel_values[0]
    assert (
        distance(smoothgrad(model, PHOTOGRAPH, "yes"), autograd(lambda x: model(x).logits, tensor, 1)) < 1e-4
    )
    shown = explain(model, PHOTOGRAPH, **BARE, n_samples=1).image
    assert np.abs(shown.astype(int) - PHOTOGRAPH.resize((64, 64), Image.Resampling.BILINEAR)).max() <= 2


def test_a_backbone_s_features_are_not_taken_for_logits():
    with pytest.raises(ValueError, match="Pass output="):
        explain(LinearProbe().backbone, picture(3, 64, 64))
