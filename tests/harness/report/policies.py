"""The policies of the shared runs."""

from simwire_node.families.metaworld.expert import Expert

AWKWARD = '=1+1;=2 </script><img src=x onerror="document.title=1"> {{ 7*7 }} \\input{x} 50% | [a](b) é\n@b'


class Quitter(Expert):
    def act(self, observation, info):
        if observation["oracle"]["task"] == "push-v3" and info["step"] == 8:
            return None
        return super().act(observation, info)


class Awkward:
    def __init__(self, text):
        self.provider, self.episodes = text, 0

    def reset(self, **_):
        self.episodes += 1

    def act(self, observation, info):
        if self.episodes == 2 and info["step"] == 3:
            raise RuntimeError(self.provider)
        return [0.5, -0.25, info["step"] / 10, 1]


class Searcher:
    """Frames fall after 2, 3, 4 and 5 controls, and the restart after 3."""

    def __init__(self):
        left, right = [-1, 0, 0, 0], [1, 0, 0, 0]
        self.script = iter([[left] * 2, "observe", left, "restart", "observe", right, "observe", right, "observe"])

    def act(self, observation, info):
        return next(self.script, None)
