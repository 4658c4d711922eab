"""Saves small untrained checkpoints, and plays one by LeRobot's own loop. It runs in LeRobot's Python, without simwire.

Its argument is a folder for them.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
import transformers
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.envs import PushtEnvConfig, make_env, make_env_pre_post_processors
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.scripts.lerobot_eval import rollout
from tokenizers import Tokenizer, models, pre_tokenizers

ACT = {"pretrained_backbone_weights": None, "dim_model": 32, "n_heads": 2, "dim_feedforward": 64}


def save(folder, kind, cameras, state, action, declared_state=None, mean=0.5, spread=0.01, renames=None, **settings):
    torch.manual_seed(0)
    inputs = {key: PolicyFeature(FeatureType.VISUAL, (3, 96, 96)) for key in cameras}
    inputs["observation.state"] = PolicyFeature(FeatureType.STATE, (declared_state or state,))
    features = {"input_features": inputs, "output_features": {"action": PolicyFeature(FeatureType.ACTION, (action,))}}
    config = make_policy_config(kind, device="cpu", chunk_size=7, n_action_steps=7, **features, **settings)
    stats = {key: {"mean": torch.full((3, 1, 1), 0.5), "std": torch.full((3, 1, 1), 0.25)} for key in cameras}
    stats["observation.state"] = {"mean": torch.full((state,), mean), "std": torch.full((state,), mean)}
    stats["action"] = {"mean": torch.full((action,), mean), "std": torch.full((action,), spread)}
    model, (before, after) = get_policy_class(kind)(config), make_pre_post_processors(config, dataset_stats=stats)
    before.steps[0].rename_map = renames or {}
    for part in (model, before, after):
        part.save_pretrained(folder)
    return model.eval(), before, after


def save_small_vlm(folder):
    """SmolVLA's backbone with a few thousand weights, and a tokenizer that knows few words."""
    special = {"fake_image_token": "<fake>", "global_image_token": "<global>", "image_token": "<image>"}
    words = ["<pad>", "<unk>", *special.values(), "the", "pick", "up", "reach", "goal"]
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", unk_token="<unk>", extra_special_tokens=special
    )
    parts = (transformers.SmolVLMImageProcessor(), tokenizer, transformers.SmolVLMVideoProcessor())
    transformers.SmolVLMProcessor(*parts).save_pretrained(folder)
    size = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {**size, "num_key_value_heads": 2, "head_dim": 16, "vocab_size": 16, "pad_token_id": 0}
    vision = {**size, "image_size": 64, "patch_size": 16}
    transformers.SmolVLMConfig(text_config=text, vision_config=vision, pad_token_id=0).save_pretrained(folder)
    return {"vlm_model_name": str(folder), "num_vlm_layers": 2, "resize_imgs_with_padding": (64, 64), "num_steps": 2}


def main(folder):
    save(folder / "act/pretrained_model", "act", ["observation.image"], 4, 4, **ACT)
    save(folder / "top", "act", ["observation.images.top"], 4, 4, **ACT)
    save(folder / "two", "act", ["observation.image", "observation.images.wrist"], 4, 4, **ACT)
    small = save_small_vlm(folder / "vlm")
    slots = [f"observation.images.camera{n}" for n in (1, 2, 3)]
    renames = {"observation.image": slots[0]}
    save(folder / "smolvla", "smolvla", slots, 4, 4, declared_state=6, renames=renames, **small)
    renames = {"observation.images.image": slots[0], "observation.images.image2": slots[1]}
    save(folder / "libero", "smolvla", slots, 8, 7, declared_state=6, renames=renames, **small)

    model, before, after = save(folder / "pusht", "act", ["observation.image"], 2, 2, mean=256.0, spread=60.0, **ACT)
    ((env,),) = (tasks.values() for tasks in make_env(PushtEnvConfig(), n_envs=1).values())
    own = make_env_pre_post_processors(PushtEnvConfig(), model.config)
    played = rollout(env, model, *own, before, after, seeds=[1000], max_episode_steps=20)
    (folder / "pusht.json").write_text(json.dumps(played["action"][0].tolist()))

    import peft

    shutil.copytree(folder / "pusht", folder / "adapter", ignore=shutil.ignore_patterns("model.safetensors"))
    model.name_or_path, model.config.use_peft = str(folder / "pusht"), True
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["action_head"], init_lora_weights=False))
    adapted.save_pretrained(folder / "adapter")
    model.config.save_pretrained(folder / "adapter")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
