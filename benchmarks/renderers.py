"""Whether `raster` moves a model: a small image policy learns from LIBERO's native frames, and plays under both.

It needs torch beside simwire's base install, and LIBERO in SIMWIRE_HOME. Run it with `just bench-renderers`.
"""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn

import simwire

CONDITIONS = {"track": "libero", "tasks": ["libero_spatial/0", "libero_object/0", "libero_goal/7"]}
CAMERAS, FINGERS = ("agentview", "wrist"), slice(6, 8)
DEMONSTRATIONS, EPISODES, MOST_CONTROLS = 16, 16, 180
EVERY, CHUNK, STEPS, SHIFT = 4, 8, 2500, 4


def pictures(frames):
    """Frames of 256 pixels as 128, with their channels first."""
    return nn.functional.avg_pool2d(torch.from_numpy(np.array(frames)).permute(0, 3, 1, 2).float(), 2)


def encoder():
    layers = [nn.Conv2d(3, 16, 4, stride=4), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2), nn.GroupNorm(4, 32), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(32, 32, 3, stride=2), nn.GroupNorm(4, 32), nn.ReLU(), nn.Flatten())


class Policy(nn.Module):
    """From both images and the fingers' opening to a chunk. It is not told where the hand is, so it has to look."""

    def __init__(self):
        super().__init__()
        self.encoders = nn.ModuleList(encoder() for _ in CAMERAS)
        self.fingers = nn.Linear(2, 256)
        self.images = nn.Linear(2 * 32 * 7 * 7, 256)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, CHUNK * 7))

    def forward(self, images, fingers):
        seen = torch.cat([encode(each / 255 - 0.5) for encode, each in zip(self.encoders, images, strict=True)], 1)
        return self.head(self.images(seen) + self.fingers(100 * fingers.float())).view(-1, CHUNK, 7)

    @torch.no_grad()
    def act_batch(self, observations):
        images = [pictures([each["images"][camera] for each in observations]) for camera in CAMERAS]
        return self(images, torch.tensor(np.array([each["state"]["agent_pos"][FINGERS] for each in observations])))


def demonstrations(folder):
    """The expert plays with no images, and every few of its states are then drawn with OpenGL."""
    options = {"seed": 2000, "episodes": DEMONSTRATIONS, "state_only_smoke": True, "workers": 2}
    solved = [e for e in simwire.evaluate("expert", **CONDITIONS, **options, output_dir=folder).episodes if e.success]
    chosen = [(episode, range(number % EVERY, episode.controls, EVERY)) for number, episode in enumerate(solved)]
    images = [torch.cat([pictures(e.frames(camera)[list(at)]) for e, at in chosen]) for camera in CAMERAS]
    fingers = np.concatenate([episode.states["agent_pos"][at, FINGERS] for episode, at in chosen])
    padded = [(np.pad(episode.actions, ((0, CHUNK), (0, 0)), "edge"), at) for episode, at in chosen]
    chunks = np.array([actions[step : step + CHUNK] for actions, at in padded for step in at])
    print(f"{len(chunks)} native frames of each camera, from {len(solved)} episodes", flush=True)
    return images, torch.from_numpy(fingers), torch.from_numpy(chunks).float()


def train(images, fingers, chunks):
    torch.manual_seed(0)
    model = Policy()
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(chunks), (64,))
        shifted = [each[rows].roll(torch.randint(-SHIFT, SHIFT + 1, (2,)).tolist(), (2, 3)) for each in images]
        loss = nn.functional.smooth_l1_loss(model(shifted, fingers[rows]), chunks[rows], beta=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = train(*demonstrations(folder / "expert"))
        torch.set_num_threads(1)
        options = {"episodes": EPISODES, "max_steps": MOST_CONTROLS, "batch": 2, "evidence": "actions"}
        runs = {}
        for renderer in ("raster", "native"):
            runs[renderer] = simwire.evaluate(
                model, **CONDITIONS, **options, renderer=renderer, output_dir=folder / renderer
            )
            print(runs[renderer], runs[renderer].overall.stages, sep="\n", flush=True)
        print(simwire.compare(runs["native"], runs["raster"], output_dir=folder / "comparison"))
        pairs = list(zip(runs["native"].episodes, runs["raster"].episodes, strict=True))
        first = np.array([np.abs(a.actions[:CHUNK] - b.actions[:CHUNK]).mean() for a, b in pairs])
        spread = np.mean(
            [
                np.abs(a.actions[:CHUNK] - b.actions[:CHUNK]).mean()
                for (a, _), (b, _) in pairwise(pairs)
                if a.task == b.task
            ]
        )
        print(f"{sum(a.success != b.success for a, b in pairs)} of {len(pairs)} episodes end otherwise.")
        print(f"The first chunk differs by {first.mean():.5f} between renderers, and by {spread:.5f} between episodes.")


if __name__ == "__main__":
    main()
