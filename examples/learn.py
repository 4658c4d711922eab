"""Clone the scripted expert with a small network, and evaluate the network as it trains.

It needs torch beside simwire's base install. In simwire's checkout, run:

    python examples/learn.py
    simwire eval --track starvla --tasks reach-v3,drawer-close-v3,button-press-topdown-v3 --renderer raster \
        --policy examples.learn:Policy --policy-args '{"weights": "simwire-runs/learned.pt"}'
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

import simwire

CONDITIONS = {
    "track": "starvla",
    "tasks": ["reach-v3", "drawer-close-v3", "button-press-topdown-v3"],
    "renderer": "raster",
}
TRAINING_SEED = 2000  # as for `simwire export` and the Gymnasium env: the track is scored on other goals
CHUNK, STEPS, EVALUATE_EVERY = 8, 1500, 500
WEIGHTS = Path("simwire-runs/learned.pt")


def shrunk(image):
    """A 480x480 frame as (3, 64, 64) bytes."""
    small = Image.fromarray(image).resize((64, 64), Image.Resampling.BOX)
    return torch.from_numpy(np.array(small)).permute(2, 0, 1)


class Policy(nn.Module):
    """From the image to a chunk of actions. It needs no instruction, since each task has a scene of its own."""

    def __init__(self, weights=None):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 16, 5, stride=2), nn.GroupNorm(4, 16), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, stride=2), nn.GroupNorm(4, 32), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3, stride=2), nn.GroupNorm(4, 32), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 6 * 6, 256), nn.ReLU(), nn.Linear(256, CHUNK * 4)),
        )
        if weights:
            self.load_state_dict(torch.load(weights, weights_only=True))

    def forward(self, images):
        return self.layers(images / 255 - 0.5).view(-1, CHUNK, 4)

    @torch.no_grad()
    def act_batch(self, observations):
        images = [shrunk(each["images"]["corner2"]) for each in observations]
        return self(torch.stack(images)).clamp(-1, 1)

    def act(self, observation):
        return self.act_batch([observation])[0]


def demonstrations(run):
    """Each frame of a run's successful episodes, with the chunk of actions that followed it."""
    for episode in (episode for episode in run.episodes if episode.success):
        actions = torch.from_numpy(np.pad(episode.actions, ((0, CHUNK), (0, 0)), "edge")).float()
        for step, frame in zip(range(episode.controls), episode.frames("corner2"), strict=False):
            yield shrunk(frame), actions[step : step + CHUNK]


def main():
    expert = simwire.evaluate("expert", **CONDITIONS, seed=TRAINING_SEED, episodes=15, workers=2)
    images, chunks = map(torch.stack, zip(*demonstrations(expert), strict=True))
    print(f"{len(images)} frames from {expert.overall.successes} episodes of the expert")

    torch.manual_seed(0)
    torch.set_num_threads(1)  # for so small a network, more threads only take cores from the simulator
    model = Policy()
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=STEPS)
    with simwire.Evaluator(**CONDITIONS, episodes=5, batch=2, evidence="actions") as evaluator:
        for step in range(1, STEPS + 1):
            rows = torch.randint(len(images), (64,))
            loss = nn.functional.smooth_l1_loss(model(images[rows]), chunks[rows], beta=0.1)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            if step == 1 or step % EVALUATE_EVERY == 0:
                result = evaluator.run(model)
                print(f"Step {step}: {result.overall.successes} of {result.overall.episodes} solved", flush=True)
    torch.save(model.state_dict(), WEIGHTS)
    print(result, f"Weights: {WEIGHTS}", sep="\n")


if __name__ == "__main__":
    main()
