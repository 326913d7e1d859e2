"""Several environments that step at once."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from .connection import StrPath
from .env import CompilerEnv, Step
from .errors import BadRequestError, CompilerCrashError, OptswarmError
from .service import Service


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Environments on one service, whose sandboxes work in parallel.

    An episode is truncated after `max_episode_steps`. A crash terminates it, with the cause in
    info["error"]. Either way, that environment's next step resets it.
    """

    def __init__(
        self,
        num_envs: int = 2,
        *,
        max_episode_steps: int | None = None,
        address: str | None = None,
        keys: StrPath | None = None,
        timeout: float = 300,
        **options: Any,
    ) -> None:
        # Gymnasium 1.0 has only this mode, and no name for it.
        modes = getattr(gymnasium.vector, "AutoresetMode", None)
        self.metadata = {"autoreset_mode": modes.NEXT_STEP} if modes else {}
        service = Service(address, keys, timeout)
        self.envs = [CompilerEnv(service=service, **options) for _ in range(num_envs)]
        self.num_envs = num_envs
        self.single_action_space = self.envs[0].action_space
        self.single_observation_space = self.envs[0].observation_space
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._limit = max_episode_steps
        self._ended = [False] * num_envs
        self._last: list[Any] = [None] * num_envs

    def _batch(self) -> Any:
        space = self.single_observation_space
        return concatenate(space, self._last, create_empty_array(space, self.num_envs))

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """options["reset_mask"] says which environments to reset; the others go on."""
        if seed is None or isinstance(seed, int | np.integer):
            seed = [None if seed is None else int(seed) + i for i in range(self.num_envs)]
        options = dict(options or {})
        mask = options.pop("reset_mask", [True] * self.num_envs)
        if len(seed) != self.num_envs or len(mask) != self.num_envs:
            raise BadRequestError(f"give a seed and a mask entry for each of {self.num_envs}")
        if not all(mask) and any(last is None for last in self._last):
            raise gymnasium.error.ResetNeeded("reset all environments first")
        for index in np.flatnonzero(mask):
            self._last[index] = self.envs[index].reset(seed=seed[index], options=options)[0]
            self._ended[index] = False
        return self._batch(), {}

    def _finish(self, index: int) -> Step:
        env = self.envs[index]
        if self._ended[index]:
            return env.reset()[0], 0.0, False, False, {}
        try:
            observation, reward, _, _, info = env.end_step()
        except CompilerCrashError as crash:
            return self._last[index], 0.0, True, False, {"error": str(crash)}
        return observation, reward, False, len(env.actions) == self._limit, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if len(actions) != self.num_envs:
            raise OptswarmError(f"{len(actions)} actions for {self.num_envs} environments")
        chosen = [env.action_index(action) for env, action in zip(self.envs, actions, strict=True)]
        for env, action, ended in zip(self.envs, chosen, self._ended, strict=True):
            if not ended:
                env.begin_step([action])
        steps = [self._finish(index) for index in range(self.num_envs)]
        self._last = [step[0] for step in steps]
        self._ended = [step[2] or step[3] for step in steps]
        infos: dict[str, Any] = {}
        for index, step in enumerate(steps):
            infos = self._add_info(infos, step[4], index)
        rewards, terminated, truncated = (np.array([step[i] for step in steps]) for i in (1, 2, 3))
        return self._batch(), rewards, terminated, truncated, infos

    def close_extras(self, **_: Any) -> None:
        for env in self.envs:
            env.close()

    def __enter__(self) -> "VectorEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
