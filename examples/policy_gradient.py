"""Learns which passes shrink a program, by a policy gradient (REINFORCE) in numpy.

    python3 examples/policy_gradient.py [BENCHMARK] [EPISODES]

It then compares the policy with random actions that were given as many steps.
"""

import sys
from typing import Any

import numpy as np

import optswarm

LENGTH = 8
RATE = 1.5


def train(env: optswarm.CompilerEnv, episodes: int, rate: float) -> list[float]:
    """The return of each episode. With a rate of 0, the actions stay uniform."""
    rng = np.random.default_rng(0)
    # A preference for each action, shared by all steps, and one more for each step.
    shared = np.zeros(len(env.action_names))
    by_step = np.zeros((LENGTH, len(shared)))
    usual = np.zeros(LENGTH)
    returns = []
    for _ in range(episodes):
        env.reset()
        for step in range(LENGTH):
            odds: Any = np.exp(shared + by_step[step])
            odds /= odds.sum()
            action = rng.choice(len(odds), p=odds)
            reward = env.step(action)[1]
            gradient = -odds
            gradient[action] += 1
            advantage = np.clip(4 * (reward - usual[step]), -1, 1)
            shared += 0.2 * rate * advantage * gradient
            by_step[step] += rate * advantage * gradient
            usual[step] += 0.1 * (reward - usual[step])
        returns.append(env.episode_reward)
    return returns


def main() -> None:
    benchmark = sys.argv[1] if len(sys.argv) > 1 else "examples/lzpack.c"
    episodes = int(sys.argv[2]) if len(sys.argv) > 2 else 300
    # Without default<Oz>, which would be too easy to find.
    with optswarm.CompilerEnv(benchmark, extra_actions=()) as env:
        for name, rate in (("random", 0.0), ("learned", RATE)):
            late = train(env, episodes, rate)[-episodes // 5 :]
            print(
                f"{name}: {np.mean(late):.3f} of -Oz's gain in {LENGTH} steps, over the last fifth"
            )


if __name__ == "__main__":
    main()
