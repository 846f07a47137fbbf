"""Name objects with a pretrained vision-language model, whose answers are held to the vocabulary."""

from collections import defaultdict

import torch
from PIL import Image

from scan2nav.episodes.vocabulary import KINDS
from scan2nav.places.objects import outline, pictures, propose_objects
from scan_mapping.mapping import Survey
from scan_mapping.places import Place, Places
from vln_common.progress import track
from vln_policy.models.hub import pretrained

NAMING_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTION = "What piece of furniture or appliance is this? Answer in one or two words."
MAX_PICTURES = 6
DECISIVE_LEAD, LEAST_VOTE, RUNNER_UP_SHARE = 0.6, 0.3, 0.3


def find_places(survey: Survey) -> Places:
    objects = propose_objects(survey.surface)
    views = pictures(survey.capture, objects, MAX_PICTURES)
    namer, places = Namer(), []
    for points, crops in track(zip(objects, views, strict=True), "Naming places", len(objects)):
        if kinds := namer.names(crops):
            aliases = [word for kind in kinds for word in (kind, *KINDS[kind])][1:]
            places.append(Place(name=kinds[0], aliases=aliases, outline=outline(points).tolist()))
    return Places(named_by=NAMING_MODEL, places=places)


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

    def names(self, crops: list[Image.Image]) -> list[str]:
        """The likeliest kind and any close runner-up; nothing for an object that the model cannot make out.

        Each picture votes with its answer's probability, so a blank side counts for little. A clear lead ends the vote.
        """
        votes: dict[str, float] = defaultdict(float)
        for picture in crops:
            kind, probability = self._answer(picture)
            votes[kind] += probability
            if 2 * max(votes.values()) - sum(votes.values()) > DECISIVE_LEAD:
                break
        least = max([LEAST_VOTE, *(RUNNER_UP_SHARE * vote for vote in votes.values())])
        return [kind for kind in sorted(votes, key=votes.__getitem__, reverse=True) if votes[kind] >= least]

    def _answer(self, picture: Image.Image) -> tuple[str, float]:
        inputs = self._processor(text=self._prompt, images=[picture], do_image_splitting=False, return_tensors="pt")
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
