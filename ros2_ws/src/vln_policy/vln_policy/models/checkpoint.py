"""A policy's folder: config.json, model.safetensors and tokenizer.json. Opening it needs no network."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from vln_common.errors import InputError
from vln_common.files import atomic, read_data, write_bytes, write_data
from vln_policy.models.compact.backbone import Compact
from vln_policy.models.compact.text import TextEncoder
from vln_policy.models.config import PolicyConfig
from vln_policy.models.realnav import RealNav


def save_model(model: RealNav, folder: Path) -> None:
    """Whatever was there is unusable from the first write until the last, so that two policies are never mixed."""
    assert isinstance(model.backbone, Compact)
    with atomic(folder / "model.safetensors") as scratch:
        save_file({name: tensor.contiguous() for name, tensor in model.state_dict().items()}, scratch)
        (folder / "config.json").unlink(missing_ok=True)
    write_bytes(folder / "tokenizer.json", model.backbone.text.tokenizer.to_str().encode())
    write_data(folder / "config.json", model.config)


def load_model(folder: Path) -> RealNav:
    folder = folder / "policy" if (folder / "policy").is_dir() else folder
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder}: holds no policy. Give a folder that `scan2nav adapt` has finished.")
    config = read_data(folder / "config.json", PolicyConfig)
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # tokenizers raises nothing narrower.
        raise InputError(f"{folder / 'tokenizer.json'}: cannot be read ({error}). Copy the whole folder.") from error
    text = TextEncoder.untrained(config.backbone.text_encoder, tokenizer)
    model = RealNav(config, Compact(config.backbone, config.robot, text))
    try:
        model.load_state_dict(load_file(folder / "model.safetensors"))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(f"{folder / 'model.safetensors'}: cannot be read ({error}). Copy it again.") from error
    return model.eval()
