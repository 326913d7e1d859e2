"""The Gymnasium environment."""

import copy
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces

from .connection import Connection, StrPath
from .datasets import Dataset, benchmarks
from .errors import BadRequestError, NotFoundError, OptswarmError, ServiceError
from .messages import Message
from .observations import LazyObservations, space_of, value_of
from .results import EpisodeResult
from .service import Service

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class CompilerEnv(gymnasium.Env[Any, Any]):
    """A program under a sequence of passes. Episodes do not end by themselves.

    benchmark: a file, a folder, a generator:// name or a list; reset() draws one of them.
    observation_space: the name of what reset() and step() return.
    reward_space: a scalar observation, whose fall is the reward; with "_Oz" after its name, as a
        share of -Oz's gain. None for no reward.
    address, keys: of `optswarm serve` or of a coordinator. By default it starts its own server.
    flags: for the compiler, if a benchmark is source.
    extra_actions: passes or pipelines to add to the action space.
    """

    def __init__(
        self,
        benchmark: Dataset = "generator://csmith/0",
        observation_space: str = "autophase",
        reward_space: str | None = "instructions_Oz",
        *,
        address: str | None = None,
        keys: StrPath | None = None,
        flags: Sequence[str] = (),
        extra_actions: Sequence[str] = ("default<Oz>",),
        timeout: float = 300,
        service: Service | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None:
            raise BadRequestError(f"there is no render mode {render_mode!r}; observe 'ir'")
        self._dataset = benchmarks(benchmark)
        self.benchmark = self._dataset[0]
        self._flags = tuple(flags)
        self._extra_actions = list(extra_actions)
        self._observed = observation_space
        self._measure = reward_space.removesuffix("_Oz") if reward_space else None
        self._normalised = self._measure != reward_space
        self._wanted = [observation_space] + ([self._measure] if self._measure else [])
        self._session = 0
        self._program = ""
        # What made the session's state: actions, and parameters.
        self._history: list[list[int] | tuple[str, str]] = []
        # The client whose session is surely in that state. Any other has to replay the history.
        self._owner = ""
        self._waiting: Connection | None = None
        self._first_score = self._score = 0
        self._scale = 1
        self._started = time.monotonic()
        self.actions: list[int] = []
        self.episode_reward = 0.0
        self._service = service or Service(address, keys, timeout)
        self._service.join()
        self._closed = False
        try:
            self._read_spaces()
        except BaseException:
            self.close()
            raise

    def _read_spaces(self) -> None:
        reply = self._with_program("spaces")
        self.action_names: list[str] = [action.name for action in reply.actions]
        self.action_space = spaces.Discrete(len(self.action_names))
        self._described = {space.name: space for space in reply.observation_spaces}
        for name in self._wanted:
            if name not in self._described:
                raise BadRequestError(
                    f"there is no observation {name!r}, only {', '.join(self._described)}"
                )
        if self._measure and self._described[self._measure].kind != "scalar":
            raise BadRequestError(f"{self._measure!r} is no number, so it cannot be a reward")
        self.observation_space, self._convert = space_of(self._described[self._observed])

    def _check_open(self) -> None:
        if self._closed:
            raise OptswarmError("the environment is closed")

    def _with_program(
        self, kind: str, observations: Sequence[str] = (), pinned: str = ""
    ) -> Message:
        """Sends the program again if the service has forgotten it. It must still be `pinned`."""

        def ask(*, anew: bool) -> Message:
            request = self._service.request()
            part = getattr(request.session, kind)
            part.program = self._service.program(self.benchmark, self._flags, anew=anew)
            if pinned and part.program != pinned:
                raise OptswarmError(f"{self.benchmark} has changed in this episode; call reset()")
            part.extra_actions.extend(self._extra_actions)
            if observations:
                part.observations.extend(observations)
            reply = self._service.ask(request).session
            reply.program = part.program
            return reply

        self._check_open()
        try:
            return ask(anew=False)
        except NotFoundError:
            return ask(anew=True)

    def _addressed(self, kind: str) -> tuple[Message, Message]:
        request = self._service.request()
        part = getattr(request.session, kind)
        part.session = self._session
        return request, part

    def _request(self, kind: str) -> tuple[Message, Message]:
        if not self._session:
            raise gymnasium.error.ResetNeeded("call reset() first")
        self._service.renew()
        if self._owner != self._service.client:
            self._replay()
        return self._addressed(kind)

    def _replay(self) -> None:
        """A new session for the old one: after Ctrl-C in a step, os.fork() or unpickling."""
        self._release()
        self._session = self._with_program("start", pinned=self._program).session
        for event in self._history:
            request, part = self._addressed("step" if isinstance(event, list) else "parameter")
            if isinstance(event, list):
                part.actions.extend(event)
            else:
                part.key, part.value = event
            self._service.ask(request)
        self._owner = self._service.client

    def _release(self) -> None:
        if self._service.is_inherited():
            return
        if self._waiting:
            self._waiting.close()
            self._waiting = None
        # Another client's session is not found, and so is left alone.
        with suppress(NotFoundError):
            self._service.ask(self._addressed("end")[0])

    def _end_session(self) -> None:
        try:
            if self._session:
                self._release()
        finally:
            self._session = 0

    def reset(
        self,
        *,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
        benchmark: Dataset | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """`benchmark`, here or in `options`, takes the place of the dataset from now on."""
        super().reset(seed=seed)
        benchmark = benchmark or (options or {}).get("benchmark")
        self._check_open()
        self._service.renew(dead_server=True)
        self._end_session()
        dataset = benchmarks(benchmark) if benchmark else self._dataset
        self.benchmark = (
            dataset[self.np_random.integers(len(dataset))] if len(dataset) > 1 else dataset[0]
        )
        wanted = self._wanted + ([f"{self._measure}_Oz"] if self._normalised else [])
        reply = self._with_program("start", wanted)
        self._dataset = dataset
        self._session, self._program, self._owner = (
            reply.session,
            reply.program,
            self._service.client,
        )
        self._history = []
        self.actions = []
        self.episode_reward = 0.0
        self._started = time.monotonic()
        values = [
            value_of(name, seen) for name, seen in zip(wanted, reply.observations, strict=True)
        ]
        self._first_score = self._score = values[1] if self._measure else 0
        self._scale = max(self._score - values[2], 1) if self._normalised else 1
        return self._convert(values[0]), {"benchmark": self.benchmark}

    def action_index(self, action: Any) -> int:
        """Actions may be given by number or by name."""
        if isinstance(action, str):
            if action not in self.action_names:
                raise BadRequestError(f"there is no action {action!r}")
            return self.action_names.index(action)
        if not 0 <= action < len(self.action_names):
            raise BadRequestError(
                f"there is no action {action}: the last is {len(self.action_names) - 1}"
            )
        if action != int(action):
            raise BadRequestError(f"there is no action {action}: it is no whole number")
        return int(action)

    def begin_step(self, actions: Sequence[Any]) -> None:
        """Half of multistep(), so that several environments can work at once."""
        request, step = self._request("step")
        self._pending = [self.action_index(action) for action in actions]
        step.actions.extend(self._pending)
        step.observations.extend(self._wanted)
        self._send(request)

    def _send(self, request: Message) -> None:
        """Until its answer is booked, nobody knows whether the request has changed the session."""
        self._owner = ""
        self._waiting = self._service.borrow()
        self._waiting.send(request)

    def _receive(self) -> Message:
        if self._waiting is None:
            raise OptswarmError("no step is under way")
        try:
            return self._waiting.receive().session
        except OptswarmError as error:
            # A refusal or a crash changes nothing.
            self._owner = "" if isinstance(error, ServiceError) else self._service.client
            raise
        finally:
            self._service.give_back(self._waiting)
            self._waiting = None

    def end_step(self) -> Step:
        reply = self._receive()
        self._history.append(self._pending)
        self.actions += self._pending
        self._owner = self._service.client
        observations = reply.observations
        reward = 0.0
        if self._measure:
            score = value_of(self._measure, observations[1])
            reward = (self._score - score) / self._scale
            self._score = score
            self.episode_reward = (self._first_score - score) / self._scale
        observation = self._convert(value_of(self._observed, observations[0]))
        return observation, reward, False, False, {"action_had_no_effect": reply.had_no_effect}

    def multistep(self, actions: Sequence[Any]) -> Step:
        """Several actions in one call. If one crashes, none applies."""
        self.begin_step(actions)
        return self.end_step()

    def step(self, action: Any) -> Step:
        return self.multistep((action,))

    @property
    def observation(self) -> LazyObservations:
        return LazyObservations(self._described, self._observe)

    def _observe(self, name: str) -> Any:
        request, step = self._request("step")
        step.observations.append(name)
        return value_of(name, self._service.ask(request).session.observations[0])

    def send_param(self, key: str, value: str = "") -> str:
        """A setting or query of the backend's own."""
        request, parameter = self._request("parameter")
        parameter.key, parameter.value = key, value
        self._send(request)
        answer = str(self._receive().value)
        if key != "commandline":
            self._history.append((key, value))
        self._owner = self._service.client
        return answer

    def choices(self) -> dict[str, Any]:
        """The "functions", "attributes" and "calls" that the next three methods can take."""
        return dict(json.loads(self.observation["choices"]))

    def _choose(self, kind: str, *parts: object) -> Step:
        self.send_param(kind, "\n".join(map(str, parts)))
        observation, reward, *_ = self.multistep(())
        return observation, reward, False, False, {}

    def step_function(self, function: str, action: Any) -> Step:
        """Runs an action, or passes given by name, on one function."""
        passes = action if isinstance(action, str) else self.action_names[self.action_index(action)]
        return self._choose("function", function, passes)

    def set_attribute(self, function: str, attribute: str) -> Step:
        return self._choose("attribute", function, attribute)

    def set_inlining(self, caller: str, callee: str, inline: bool = True, site: int = 0) -> Step:
        """Inlines one call now, or keeps later passes from it. `site` counts from 0."""
        return self._choose("inline", caller, callee, site, "yes" if inline else "no")

    def compare(self) -> dict[str, Any]:
        """Runs the program against its first state; the result is that of `optswarm compare`."""
        return dict(json.loads(self.observation["comparison"]))

    def fork(self) -> "CompilerEnv":
        """An independent environment in the same state, on the same service. Close it too."""
        request, _ = self._request("fork")
        return self._twin(self._service.ask(request).session.session)

    def _twin(self, session: int) -> "CompilerEnv":
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, _session=session)
        self._service.join()
        other.actions = list(self.actions)
        other._history = list(self._history)
        other._np_random = copy.deepcopy(self._np_random) if len(self._dataset) > 1 else None
        return other

    def __deepcopy__(self, _: object) -> "CompilerEnv":
        self._check_open()
        return self.fork() if self._session else self._twin(0)

    def __getstate__(self) -> dict[str, Any]:
        self._check_open()
        unsent = dict.fromkeys(("_waiting", "_described", "_convert", "observation_space"))
        return self.__dict__ | unsent | {"_service": self._service.arguments, "_owner": ""}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _service=Service(*state["_service"]))
        self._service.join()
        self._read_spaces()

    def commandline(self) -> str:
        """The stock `opt` command for the episode so far."""
        return self.send_param("commandline")

    def write_bitcode(self, path: StrPath) -> Path:
        Path(path).write_bytes(self.observation["bitcode"])
        return Path(path)

    @property
    def state(self) -> EpisodeResult:
        """The episode so far, as a row for write_results()."""
        return EpisodeResult(
            self.benchmark,
            self.episode_reward,
            time.monotonic() - self._started,
            self.commandline(),
        )

    def close(self) -> None:
        if self._closed:
            return
        with suppress(OptswarmError):
            self._end_session()
        self._closed = True
        self._service.leave()
