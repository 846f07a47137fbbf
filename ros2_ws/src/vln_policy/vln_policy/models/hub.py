"""Pretrained models, through transformers."""

from typing import Any

from vln_common.errors import InputError


def pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    try:
        return auto_class.from_pretrained(name, **options)
    except OSError as error:
        raise InputError(
            f"{name}: cannot be loaded ({error}). The first run downloads it from huggingface.co: check the network."
        ) from error
