"""One deterministic agent for Meta-World's multi-task benchmarks, as that package calls one and as simwire does."""

import json

import numpy as np


class Network:
    """A fixed random network. It solves next to nothing, so its episodes have 500 controls."""

    def __init__(self, tasks):
        random = np.random.default_rng(0)
        self._first, self._second = random.normal(size=(39, 32)) / 4, random.normal(size=(32, 4)) / 4
        self._of_task = random.normal(size=(tasks, 32))

    def actions(self, states, indices):
        """`einsum` adds up each row alike whatever the batch's size, which a BLAS does not promise."""
        hidden = np.einsum("bi,ij->bj", states, self._first) + self._of_task[indices]
        return np.einsum("bi,ij->bj", np.clip(hidden, -1, 1), self._second).astype(np.float32)


class Scripts:
    """Meta-World's scripted policies. Their actions are left unclipped, as that package allows."""

    def __init__(self, tasks):
        from metaworld import env_dict
        from metaworld.policies import ENV_POLICY_MAP

        self._scripts = [ENV_POLICY_MAP[task]() for task in getattr(env_dict, f"MT{tasks}_V3")]

    def actions(self, states, indices):
        chosen = [self._scripts[index].get_action(state.copy()) for state, index in zip(states, indices, strict=True)]
        return np.array(chosen, np.float32)


class Mixed:
    """The scripts on the tasks with an even index, and the network on the others."""

    def __init__(self, tasks):
        self._scripts, self._network = Scripts(tasks), Network(tasks)

    def actions(self, states, indices):
        odd = np.array(indices)[:, None] % 2
        return np.where(odd, self._network.actions(states, indices), self._scripts.actions(states, indices))


class Agent:
    def __init__(self, kind, tasks):
        self._actions = {"network": Network, "scripts": Scripts, "mixed": Mixed}[kind](tasks).actions


class ForMetaWorld(Agent):
    def eval_action(self, observations):
        return self._actions(observations[:, :39].astype(np.float64), observations[:, 39:].argmax(axis=1))

    def reset(self, env_mask):
        pass


class ForSimwire(Agent):
    def act_batch(self, observations, infos):
        """The state is rounded to float32, as it is by a vector env that appends the one-hot task."""
        states = [observation["state"] for observation in observations]
        indices = [int(state["task_index"][0]) for state in states]
        return self._actions(np.array([state["native"] for state in states], np.float32).astype(np.float64), indices)


def eval_options(kind, tasks):
    """For `simwire eval`, run in the repository, on the benchmark that has this many tasks."""
    policy = ["--policy", f"{__name__}:ForSimwire", "--policy-args", json.dumps({"kind": kind, "tasks": tasks})]
    return ["--track", "metaworld", "--tasks", f"MT{tasks}", *policy]


def by_task(summary):
    """A run's success rate and returns for each task, in the form that `evaluation` gives them."""
    rows = {}
    for row in summary["episodes"]:
        rows.setdefault(row["task"], []).append(row)
    rates = {task: sum(row["success"] for row in played) / len(played) for task, played in rows.items()}
    return rates, {task: [row["total_reward"] for row in played] for task, played in rows.items()}
