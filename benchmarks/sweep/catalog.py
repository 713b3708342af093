"""The architectures, each in a small configuration with seeded weights."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from ..models import CACHE
from ..seeding import seed_weights


@dataclass
class Example:
    model: nn.Module
    args: tuple[torch.Tensor, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)


def on_images(model: nn.Module, size: int, shift: float = 0) -> Example:
    images = torch.randn(6, 3, size, size)
    return Example(seed_weights(model, images, shift), (images[:2].clone(),))


def from_torchvision(name: str) -> Example:
    import torchvision

    options: dict[str, Any] = {"weights": None, "num_classes": 10}
    if name.startswith(("lraspp", "deeplab", "fcn")):
        options["weights_backbone"] = None
    if name in ("googlenet", "inception_v3"):
        options |= {"init_weights": False, "aux_logits": False}
    # On less, Inception's last batch norms see one pixel, and PyTorch's f32 is 2e-4 off its f64.
    size = 299 if name == "inception_v3" else 96
    return on_images(torchvision.models.get_model(name, **options), size)


def from_timm(name: str, size: int) -> Example:
    import timm

    try:
        model = timm.create_model(name, num_classes=10, img_size=size)
    except TypeError:  # It takes any size.
        model = timm.create_model(name, num_classes=10)
    return on_images(model, size)


#: Each applies to the configurations that have such a setting.
SMALL = {
    32: "hidden_size d_model n_embd embed_dim emb_dim dim embedding_size pooler_hidden_size",
    48: "intermediate_size d_ff n_inner ffn_dim hidden_dim encoder_ffn_dim decoder_ffn_dim "
    "moe_intermediate_size shared_expert_intermediate_size d_inner word_embed_proj_dim",
    2: "num_hidden_layers n_layer n_layers num_layers num_decoder_layers encoder_layers "
    "decoder_layers num_key_value_heads num_experts_per_tok",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads rotary_dim "
    "decoder_attention_heads num_local_experts num_experts",
    8: "head_dim d_kv d_head",
    200: "vocab_size",
    1: "pad_token_id bos_token_id eos_token_id decoder_start_token_id",
}


def small_model(kind: str, **settings: Any) -> Any:
    import transformers

    defaults = transformers.AutoConfig.for_model(kind).to_dict()
    for value, names in SMALL.items():
        for name in names.split():
            if name in defaults and not isinstance(defaults[name], list | tuple):
                settings.setdefault(name, value)
    if "use_cache" in defaults:
        settings["use_cache"] = False
    config = transformers.AutoConfig.for_model(kind, **settings)
    return seed_weights(transformers.AutoModel.from_config(config), None)


def tokens(length: int) -> torch.Tensor:
    return torch.randint(3, 200, (2, length))


def on_text(kind: str, **settings: Any) -> Example:
    model = small_model(kind, **settings)
    mask = (torch.arange(12) < torch.tensor([[12], [7]])).long()
    inputs = {"input_ids": tokens(12), "attention_mask": mask}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens(5)
    return Example(model, kwargs=inputs)


def on_pixels(kind: str, **settings: Any) -> Example:
    model = small_model(kind, image_size=64, **settings)
    return Example(model, kwargs={"pixel_values": torch.randn(2, 3, 64, 64)})


def on_sound(kind: str) -> Example:
    model = small_model(kind, conv_dim=[16] * 7, num_conv_pos_embedding_groups=4)
    return Example(model, kwargs={"input_values": torch.randn(2, 4000)})


def whisper() -> Example:
    inputs = {"input_features": torch.randn(2, 80, 60), "decoder_input_ids": tokens(5)}
    return Example(small_model("whisper", max_source_positions=30), kwargs=inputs)


def yolox() -> Example:
    from yolox.config import YoloxS

    return on_images(YoloxS().get_model(), 160, shift=1)


def yolov8n() -> Example:
    # Offline, the package sends no usage reports, and neither downloads nor installs anything.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(CACHE))
    from ultralytics.nn.tasks import DetectionModel

    return on_images(DetectionModel("yolov8n.yaml", verbose=False), 160, shift=1)


TORCHVISION = """resnet18 mobilenet_v3_small efficientnet_b0 convnext_tiny squeezenet1_1 googlenet
    shufflenet_v2_x0_5 mobilenet_v2 mnasnet0_5 regnet_y_400mf regnet_x_400mf densenet121
    inception_v3 resnext50_32x4d swin_t swin_v2_t lraspp_mobilenet_v3_large
    deeplabv3_mobilenet_v3_large"""
TIMM = {
    96: """vit_tiny_patch16_224 deit_tiny_distilled_patch16_224 convnextv2_atto ghostnet_050
    mobilenetv4_conv_small lcnet_035 tf_efficientnet_lite0 tinynet_e mixnet_s rexnet_100 dla34
    repvgg_a0 repghostnet_050 mobileone_s0 hardcorenas_a spnasnet_100 cs3darknet_focus_s
    ese_vovnet19b_dw resnest14d skresnet18 seresnext26d_32x4d ecaresnet26t resnetblur18 nf_resnet26
    resnetv2_18 hgnetv2_b0 starnet_s050 fasternet_t0 inception_next_atto poolformer_s12 pvt_v2_b0
    edgenext_xx_small mobilevit_xxs mobilevitv2_050 efficientvit_b0 repvit_m0_9 fastvit_t8
    resmlp_12_224 gmlp_ti16_224 xcit_nano_12_p16_224 pit_ti_224 coat_lite_tiny convit_tiny
    eva02_tiny_patch14_224 mambaout_femto""",
    224: "levit_128s tiny_vit_5m_224 efficientformerv2_s0",
    256: "maxvit_pico_rw_256 eca_halonext26ts lambda_resnet26t",
}
TEXT = """bert roberta distilbert albert electra deberta-v2 mpnet roformer convbert ernie
    modernbert gpt2 gptj gpt_neox gpt_bigcode bloom falcon llama mistral qwen2 qwen3 gemma gemma2
    phi phi3 olmo2 stablelm starcoder2 cohere granite xglm t5 mt5 bart marian pegasus m2m_100"""
PIXELS = "vit deit beit dinov2 clip_vision_model siglip_vision_model"

CATALOG: dict[str, Callable[[], Example]] = {
    **{f"torchvision/{name}": partial(from_torchvision, name) for name in TORCHVISION.split()},
    **{
        f"timm/{name}": partial(from_timm, name, 98 if "patch14" in name else size)
        for size, names in TIMM.items()
        for name in names.split()
    },
    **{f"transformers/{kind}": partial(on_text, kind) for kind in TEXT.split()},
    "transformers/gpt2-eager": partial(on_text, "gpt2", attn_implementation="eager"),
    "transformers/opt": partial(on_text, "opt", word_embed_proj_dim=32),
    **{f"transformers/{kind}": partial(on_pixels, kind) for kind in PIXELS.split()},
    "transformers/swin": partial(on_pixels, "swin", depths=[2, 2], num_heads=[2, 4], window_size=4),
    **{f"transformers/{kind}": partial(on_sound, kind) for kind in ["wav2vec2", "hubert", "wavlm"]},
    "transformers/whisper": whisper,
    "detectors/yolox": yolox,
    "detectors/yolov8n": yolov8n,
}
