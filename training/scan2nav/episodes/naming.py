"""Name objects with a pretrained vision-language model, whose answers are held to the vocabulary."""

from collections import defaultdict

import numpy as np
import torch
from PIL import Image

from scan2nav.episodes.vocabulary import KINDS
from vln_policy.models.hub import pretrained

NAMING_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTION = "What piece of furniture or appliance is this? Answer in one or two words."
DECISIVE_LEAD = 0.4


class Namer:
    def __init__(self) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self._model = pretrained(AutoModelForImageTextToText, NAMING_MODEL, dtype=torch.float32)
        self._processor = pretrained(AutoProcessor, NAMING_MODEL)
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}
        self._prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True)
        encode = self._processor.tokenizer.encode
        self._end = encode(".", add_special_tokens=False)[0]
        self._kinds = {
            (*encode(f" {word.capitalize()}", add_special_tokens=False), self._end): kind
            for kind, aliases in KINDS.items()
            for word in (kind, *aliases)
        }

    def name(self, pictures: list[np.ndarray]) -> str:
        """Each picture votes with its answer's probability, so a blank side counts for little. A clear lead ends it."""
        votes: dict[str, float] = defaultdict(float)
        for picture in pictures:
            kind, probability = self._answer(picture)
            votes[kind] += probability
            if 2 * max(votes.values()) - sum(votes.values()) > DECISIVE_LEAD:
                break
        return max(votes, key=votes.__getitem__)

    def _answer(self, picture: np.ndarray) -> tuple[str, float]:
        images = [Image.fromarray(picture)]
        inputs = self._processor(text=self._prompt, images=images, do_image_splitting=False, return_tensors="pt")
        start = inputs.input_ids.shape[1]

        def allowed(_: int, tokens: torch.Tensor) -> list[int]:
            said = tuple(tokens[start:].tolist())
            return [word[len(said)] for word in self._kinds if word[: len(said)] == said]

        result = self._model.generate(
            **inputs,
            prefix_allowed_tokens_fn=allowed,
            eos_token_id=self._end,
            max_new_tokens=max(map(len, self._kinds)),
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        word = result.sequences[0, start:]
        chances = torch.cat(result.logits).softmax(-1)[torch.arange(len(word)), word]
        return self._kinds[tuple(word.tolist())], float(chances[:-1].prod())
