"""The parts of a diffusion pipeline, as Diffusers and Transformers write them."""

from __future__ import annotations

import diffusers
import torch
import transformers as hf
from torch import nn

from deployed.exporters import dynamo, keeping, torchscript
from export import Feeds


def vae_decoder() -> tuple[nn.Module, Feeds]:
    model = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 3,
        up_block_types=["UpDecoderBlock2D"] * 3,
        block_out_channels=[64, 128, 128],
    )
    return model.decoder, {"latents": torch.randn(1, 4, 24, 24)}


def conditional_unet() -> tuple[nn.Module, Feeds]:
    model = diffusers.UNet2DConditionModel(
        down_block_types=["CrossAttnDownBlock2D", "DownBlock2D"],
        up_block_types=["UpBlock2D", "CrossAttnUpBlock2D"],
        block_out_channels=[96, 192],
        layers_per_block=1,
        cross_attention_dim=256,
        attention_head_dim=3,
    )
    return keeping(
        model,
        "sample",
        sample=torch.randn(2, 4, 24, 24),
        timestep=torch.tensor([50.0, 50.0]),
        encoder_hidden_states=torch.randn(2, 77, 256),
    )


def diffusion_transformer() -> tuple[nn.Module, Feeds]:
    return keeping(
        diffusers.DiTTransformer2DModel(num_attention_heads=6, attention_head_dim=64, num_layers=2),
        "sample",
        hidden_states=torch.randn(2, 4, 32, 32),
        timestep=torch.tensor([50, 50]),
        class_labels=torch.tensor([207, 1000]),
    )


def clip_text() -> tuple[nn.Module, Feeds]:
    config = hf.CLIPTextConfig(num_hidden_layers=3, vocab_size=8192, bos_token_id=8190, eos_token_id=8191)
    tokens = torch.randint(0, 8190, (2, 77))
    tokens[:, 20:] = config.eos_token_id
    return keeping(hf.CLIPTextModel(config), "last_hidden_state", "pooler_output", input_ids=tokens)


EXPORTS = {
    "vae_decoder": torchscript(vae_decoder),
    "diffusion_unet": torchscript(conditional_unet),
    "diffusion_unet_dynamo": dynamo(conditional_unet),
    "dit_dynamo": dynamo(diffusion_transformer),
    "clip_text_dynamo": dynamo(clip_text),
}
