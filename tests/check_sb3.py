"""The training envs under the real stable-baselines3. It runs in a Python that has that and simwire's base install."""

import warnings
from contextlib import closing

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import simwire
from tests.node.gym.plain_loop import outcomes_of, plain_loop

STATE = {"track": "metaworld-mt10", "tasks": "reach-v3", "max_steps": 40}
IMAGES = {"track": "lerobot", "tasks": "reach-v3", "max_steps": 10, "renderer": "raster", "cameras": "corner2:64x64"}


def check_single(options):
    with simwire.make_env(**options) as env, warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)


def check_vector_is_as_its_own():
    def trace(envs):
        with closing(envs):
            envs.seed(3)
            steps, random = [envs.reset()], np.random.default_rng(0)
            for _ in range(85):
                seen, rewards, dones, infos = envs.step(random.uniform(-1, 1, (2, 4)).astype(np.float32))
                steps += [seen, rewards, dones, [info["TimeLimit.truncated"] for info in infos]]
                steps += [(info["terminal_observation"], info["episode"]["r"]) for info in infos if "episode" in info]
            return steps

    ours = trace(simwire.make_vec(**STATE, num_envs=2, sb3=True))
    np.testing.assert_equal(ours, trace(VecMonitor(DummyVecEnv([lambda: simwire.make_env(**STATE)] * 2))))


def check_scored_as_it_plays(options, network, scored_seed, normalize):
    with closing(simwire.make_vec(**options, num_envs=2, sb3=True)) as envs:
        envs = VecNormalize(envs) if normalize else envs
        model = PPO(network, envs, n_steps=32, batch_size=32, n_epochs=2, seed=0).learn(128)
    returns = []
    with simwire.make_env(**options, seed=scored_seed, terminate_on_success=True) as env:
        for index in range(3):
            (seen, _), rewards, over = env.reset(options={"index": index}), [], False
            while not over:
                action, _ = model.predict(envs.normalize_obs(seen) if normalize else seen, deterministic=True)
                seen, reward, terminated, truncated, _ = env.step(action)
                rewards, over = [*rewards, reward], terminated or truncated
            returns.append(sum(rewards))
    with simwire.Evaluator(**options, episodes=3) as evaluator:
        assert [episode.total_reward for episode in evaluator.run(model).episodes] == returns
        batched = [episode.total_reward for episode in evaluator.run(model, batch=2).episodes]
    np.testing.assert_allclose(batched, returns, rtol=1e-4)  # torch rounds otherwise in a batch


def check_scored_on_its_own_env():
    agent = PPO("MlpPolicy", "CartPole-v1", seed=0).learn(20_000)

    def model(observation, info):
        return agent.predict(observation["raw"], deterministic=True)[0]

    result = simwire.evaluate(model, env="CartPole-v1", episodes=20)
    plain = plain_loop("CartPole-v1", lambda seen: model({"raw": seen}, {}), 20)
    assert [each[1:] for each in outcomes_of(result)] == [each[1:] for each in plain]
    assert result.measure == "return" and result.score > 100, "a random policy has about 20"
    print(result)


if __name__ == "__main__":
    torch.set_num_threads(1)
    check_scored_on_its_own_env()
    check_single(STATE)
    check_single(IMAGES)
    check_vector_is_as_its_own()
    check_scored_as_it_plays(STATE, "MlpPolicy", 42, normalize=True)
    check_scored_as_it_plays(IMAGES, "MultiInputPolicy", 1000, normalize=False)
    print("stable-baselines3 checked both envs, trained in them, and was scored with the returns that it has there")
