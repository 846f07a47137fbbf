"""The discrete policy and the geometry branch."""

import copy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import small_vlms
import torch
from stand_in.rig import Rig
from test_serving import serving

import vln_policy
from scan2nav.spaact.recipe import SpaActRecipe
from scan2nav.spaact.stages import starting_spaact
from scan2nav.vlm.recipe import VlmRecipe
from scan2nav.vlm.starting import starting_model
from vln_common.errors import InputError
from vln_common.robot import Robot
from vln_policy.models.checkpoint import save_model
from vln_policy.models.geometry.config import Fusing, Shape
from vln_policy.models.geometry.encoder import Vggt
from vln_policy.models.geometry.weights import published_encoder
from vln_policy.models.spaact.actions import ACTIONS, FORWARD, LEFT, RIGHT, STOP, motions
from vln_policy.models.vlm.answers import answer_losses, choose
from vln_policy.policy import Policy
from vln_policy.serving.client import RemotePolicy

FRAMES = np.random.default_rng(0).integers(0, 255, (12, 18, 32, 3), np.uint8)
RECIPE = SpaActRecipe(frame_width_px=32, prompt="{instruction}{frames}?", fusing=Fusing(hidden=8))


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    small_vlms.qwen25(folder / "vlm", ACTIONS, layers=1, depth=1)
    return str(folder / "vlm"), small_vlms.vggt(folder / "vggt")


@pytest.fixture(scope="module")
def model(stock):
    return starting_spaact(stock[0], RECIPE, Robot()).eval()


def geometric(stock, **fusing):
    recipe = RECIPE.model_copy(update={"geometry": stock[1], "fusing": Fusing(hidden=8, **fusing)})
    return starting_spaact(stock[0], recipe, Robot()).eval()


def scripts_of(policy, count=4):
    states = [policy.begin("go " * (1 + i)) for i in range(count)]
    return states, policy.observe(states, FRAMES[:count], None)


@torch.no_grad()
def test_the_loss_is_the_stock_models_on_the_answer_and_its_end(model):
    backbone, answers = model.backbone, ["TURN_LEFT, MOVE_FORWARD", "STOP"]
    scripts = [backbone.prepare(model.prompt(text, []), {}) for text in ("go", "go to the sofa")]
    for script, answer, loss in zip(scripts, answers, answer_losses(backbone, scripts, answers), strict=True):
        reply = backbone.tokenizer.encode(f"{answer}<|im_end|>").ids
        ids = torch.tensor([[*script.ids, *reply]])
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(script.ids), -100)
        torch.testing.assert_close(loss, len(reply) * backbone.vlm(input_ids=ids, labels=labels).loss)


@torch.no_grad()
def test_decoding_is_greedy_among_the_options_with_or_without_the_cache(model):
    backbone, options = model.backbone, [", ".join(each) for n in (1, 2) for each in product(ACTIONS, repeat=n)]
    _states, scripts = scripts_of(Policy(model))
    replies, chosen = [backbone.scribe.reply(option) for option in options], choose(backbone, scripts, options)
    assert len(set(chosen)) > 1
    for script, option in zip(scripts, chosen, strict=True):
        said = []
        while said not in replies:
            allowed = [reply[len(said)] for reply in replies if reply[: len(said)] == said]
            ids = np.array([*script.ids, *said], np.int32)
            (logits,) = backbone.logits([replace(script, ids=ids, wanted=1, episode=None)])
            said.append(allowed[logits[allowed].argmax()])
        assert said == replies[option]


def test_a_broken_model_fails_and_does_not_stop_and_a_blank_instruction_is_refused(model):
    policy = Policy(copy.deepcopy(model))
    with pytest.raises(vln_policy.UnknownPlace, match="blank"):
        policy.reset(" \n")
    policy.model.backbone.vlm.lm_head.weight.data.fill_(torch.nan)
    policy.reset("go")
    with pytest.raises(RuntimeError, match="not finite"):
        policy.step(FRAMES[0])


def test_every_action_joins_a_history_of_eight_frames_and_the_current_one(model):
    policy, seen = Policy(model), []
    state = policy.begin("go")
    for number, frame in enumerate(FRAMES):
        (script,) = policy.observe([state], frame[None], number * motions()[[LEFT]])
        seen.append(script.frames[-1])
        assert len(script.frames) == min(number + 1, 9) and script.frames[0] is seen[0]


def test_a_checkpoint_drives_the_stand_in_through_the_server_in_closed_steps(model, tmp_path):
    """Only the logits are steered, so that the episode is known."""
    save_model(model, tmp_path)
    policy, route = vln_policy.load(tmp_path), [FORWARD, LEFT, LEFT, FORWARD, RIGHT, STOP]
    backbone, plans, actions = policy.model.backbone, policy.model.plans, iter(route)
    bias = torch.zeros(backbone.vlm.lm_head.out_features)
    backbone.vlm.lm_head.register_forward_hook(lambda _, __, logits: logits + bias)

    def steered(inputs):
        bias.zero_()[backbone.scribe.reply(ACTIONS[next(actions)])] = 1e3
        return plans(inputs)

    policy.model.plans = steered
    with serving(policy) as address:
        rig = Rig(RemotePolicy(address, 5.0))
        rig._colour = False
        assert rig.run(seconds=30) == "NONE"
    turn = np.radians(15)
    expected = 0.25 + 0.25 * np.cos(2 * turn), 0.25 * np.sin(2 * turn), turn
    np.testing.assert_allclose(rig.body.pose[:3], expected, atol=0.06)


def test_the_encoder_has_the_size_and_names_of_vggt_1b(stock, tmp_path):
    with torch.device("meta"):
        weights = Vggt(Shape(depth=24)).state_dict()
    # The published aggregator has DINOv2's mask token too, which no image needs.
    assert sum(weight.numel() for weight in weights.values()) == 909_112_320 - 1024
    assert weights["patch_embed.blocks.23.mlp.fc1.weight"].shape == (4096, 1024)
    assert weights["global_blocks.23.attn.k_norm.bias"].shape == (64,)
    assert published_encoder(stock[1]).shape == Shape(
        width=16, heads=2, patch_px=4, patches_a_side=5, patch_depth=1, depth=2
    )
    with pytest.raises(InputError, match="cannot be loaded as VGGT"):
        published_encoder(stock[0])


def test_the_memory_holds_the_first_and_latest_frames_of_its_own_episode(stock):
    backbone, cache, kept = geometric(stock, first_frames=2, latest_frames=3).backbone, {}, []
    alone = []
    for frame in FRAMES[:7]:
        alone += backbone.encode(frame[None], [cache])
        kept.append(cache["geometry"][-1])
    assert [id(frame) for frame in cache["geometry"]] == [id(kept[i]) for i in (0, 1, 4, 5, 6)]
    one, other = {}, {}
    mixed = backbone.encode(FRAMES[[0, 5, 1, 2, 2]], [one, other, one, other, one])
    torch.testing.assert_close(mixed[4].geometry, alone[2].geometry)
    assert (mixed[3].geometry - alone[2].geometry).abs().max() > 1e-3


@pytest.mark.parametrize("added_to", ["own", "every"])
@torch.no_grad()
def test_geometry_is_added_to_the_visual_tokens_and_survives_a_checkpoint(stock, tmp_path, added_to):
    save_model(model := geometric(stock, added_to=added_to), tmp_path)
    logits = []
    for each in (model, vln_policy.load(tmp_path).model, starting_spaact(str(tmp_path), RECIPE, Robot())):
        policy, backbone = Policy(each.eval()), each.backbone
        state = policy.begin("go")
        (first,), (script,) = (policy.observe([state], frame[None], None) for frame in FRAMES[:2])
        logits.append(backbone.logits([script]))
    torch.testing.assert_close(logits[1:], logits[:1] * 2)
    geometry = (first.frames[0] if added_to == "own" else script.frames[1]).geometry
    expected = first.frames[0].look[0] + 0.2 * backbone.fusion(geometry)
    torch.testing.assert_close(backbone._tokens_of(script.frames)[0, : len(expected)], expected)
    assert (
        starting_model(str(tmp_path), VlmRecipe(), Robot()).config.backbone.geometry == model.config.backbone.geometry
    )
