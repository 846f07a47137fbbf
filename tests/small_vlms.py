"""Folders that hold a small random VLM of transformers' own classes, laid out as a published one is."""

import json

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import (
    Idefics3Config,
    Idefics3ForConditionalGeneration,
    PreTrainedTokenizerFast,
    Qwen2_5_VLConfig,
    Qwen2_5_VLForConditionalGeneration,
    Qwen3VLConfig,
    Qwen3VLForConditionalGeneration,
)

from vln_policy.models.geometry.config import Shape
from vln_policy.models.geometry.encoder import Vggt

QWEN_MARKERS = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
SMOL_MARKERS = ["<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>", "<image>"]
QWEN_PROCESSOR = {"patch_size": 8, "merge_size": 2, "size": {"shortest_edge": 256, "longest_edge": 2400}}
NAVIGATION = ["<nav1>", "<nav2>", "<nav3>"]
PIXELS = {"image_mean": [0.45, 0.5, 0.55], "image_std": [0.3, 0.25, 0.2]}


def _tokenizer(markers, texts):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(["user\n", "assistant\n", *texts], trainer)
    tokenizer.add_special_tokens(markers)
    tokenizer.add_tokens(NAVIGATION)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def _save(folder, model, tokenizer, **processor):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(PIXELS | processor))
    return model.eval(), tokenizer


def _text(tokenizer, width, layers):
    shape = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": layers, "head_dim": width // 4}
    return shape | {"vocab_size": len(tokenizer), "num_attention_heads": 4, "num_key_value_heads": 2}


def _qwen_ids(tokenizer):
    names = [f"{name}_token_id" for name in ("vision_start", "vision_end", "image", "video")]
    return dict(zip(names, tokenizer.convert_tokens_to_ids(QWEN_MARKERS[2:]), strict=True))


def qwen(folder, texts=("go to the sofa",), width=32, layers=3, depth=2, spread=0.2):
    """Wide initial weights, by default, so that a wrong position or a lost feature shows in the result."""
    torch.manual_seed(0)
    tokenizer = _tokenizer(QWEN_MARKERS, texts)
    side = width // 32
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [width // 8 - 2 * side, side, side]}
    vision = {"depth": depth, "hidden_size": width, "intermediate_size": 2 * width, "num_heads": 2, "patch_size": 8}
    vision |= {"out_hidden_size": width, "num_position_embeddings": 64, "deepstack_visual_indexes": list(range(depth))}
    config = Qwen3VLConfig(
        text_config=_text(tokenizer, width, layers) | {"rope_parameters": rope, "initializer_range": spread},
        vision_config=vision | {"initializer_range": spread},
        tie_word_embeddings=True,
        **_qwen_ids(tokenizer),
    )
    return _save(folder, Qwen3VLForConditionalGeneration(config), tokenizer, **QWEN_PROCESSOR)


def qwen25(folder, texts=("go to the sofa",), width=32, layers=2, depth=2, spread=0.2):
    torch.manual_seed(0)
    tokenizer, side = _tokenizer(QWEN_MARKERS, texts), width // 32
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [width // 8 - 2 * side, side, side]}
    vision = {"depth": depth, "hidden_size": width, "intermediate_size": 2 * width, "num_heads": 2, "patch_size": 8}
    vision |= {"out_hidden_size": width, "window_size": 32, "fullatt_block_indexes": [depth - 1]}
    text = _text(tokenizer, width, layers) | {"bos_token_id": None, "eos_token_id": None}
    config = Qwen2_5_VLConfig(
        text_config=text | {"rope_parameters": rope, "initializer_range": spread},
        vision_config=vision | {"initializer_range": spread},
        **_qwen_ids(tokenizer),
    )
    return _save(folder, Qwen2_5_VLForConditionalGeneration(config), tokenizer, **QWEN_PROCESSOR)


def vggt(folder, width=16):
    """As VGGT-1B's file is laid out, with a head that is of no use here."""
    torch.manual_seed(0)
    shape = Shape(width=width, heads=2, patch_px=4, patches_a_side=5, patch_depth=1, depth=3)
    folder.mkdir(parents=True, exist_ok=True)
    weights = Vggt(shape).state_dict(prefix="aggregator.") | {"depth_head.norm.weight": torch.ones(2)}
    save_file(weights, folder / "model.safetensors")
    return str(folder)


def smol(folder):
    torch.manual_seed(0)
    tokenizer = _tokenizer(SMOL_MARKERS, ["go to the sofa"])
    vision = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = Idefics3Config(
        text_config=_text(tokenizer, 32, 2) | {"model_type": "llama", "initializer_range": 0.2},
        vision_config=vision | {"image_size": 32, "patch_size": 8, "initializer_range": 0.2},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
        scale_factor=2,
    )
    # Published weights are in bf16.
    _save(folder, Idefics3ForConditionalGeneration(config).bfloat16(), tokenizer)
    return Idefics3ForConditionalGeneration.from_pretrained(folder, dtype=torch.float), tokenizer
