"""Starting a run. Every front end passes the same guards here, before any process starts."""

import uuid
from collections.abc import Callable
from dataclasses import replace

from agentnave.application.ports.channel import Connector
from agentnave.application.ports.clock import Clock
from agentnave.application.ports.driver import Drivers
from agentnave.application.ports.launcher import Directory, ProcessLauncher
from agentnave.application.ports.schemas import SchemaChecker
from agentnave.application.ports.store import RunStore
from agentnave.application.ports.windows import Windows
from agentnave.application.running.machines import Machine, Machines
from agentnave.application.running.run import Run
from agentnave.application.running.supervisor import Supervisor
from agentnave.application.use_cases.commands.confine import ShellParser, confine, confine_verify
from agentnave.application.use_cases.commands.handoff import Handoffs
from agentnave.domain import limits, sessions
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.failure import LaunchError
from agentnave.domain.invocation import Invocation
from agentnave.domain.lifecycle import Ending
from agentnave.domain.policy import Policy
from agentnave.domain.provider import Profile
from agentnave.domain.record import RunSummary
from agentnave.domain.redaction import Redactor
from agentnave.domain.request import LATEST_SESSION, Request, Task
from agentnave.domain.team_memory import with_team_memory
from agentnave.domain.text_files import decode_prompt_file
from agentnave.domain.validation import check_prompt, check_task

_RUNS_SEARCHED_FOR_LATEST = 300


class Starter:
    def __init__(
        self,
        policy: Policy,
        depth: Callable[[], int],
        drivers: Drivers,
        piped: Connector,
        terminal: Connector | None,
        windows: Windows,
        machines: Machines,
        store: RunStore,
        schemas: SchemaChecker,
        handoffs: Handoffs,
        parts_of: ShellParser,
        supervisor: Supervisor,
        redactor: Redactor,
        clock: Clock,
    ) -> None:
        self._policy = policy
        self._depth = depth
        self._drivers = drivers
        self._piped = piped
        self._terminal = terminal
        self._windows = windows
        self._machines = machines
        self._store = store
        self._schemas = schemas
        self._handoffs = handoffs
        self._parts_of = parts_of
        self._supervisor = supervisor
        self._redactor = redactor
        self._clock = clock

    async def start(self, task: Task) -> str:
        """The new invocation's id. Raises `RequestError`; a failed launch is a result instead."""
        self._policy.check_provider(task.provider)
        self._policy.check_depth(self._depth())
        connector = self._connector(task)
        profile = connector.profile(task.provider)
        check_task(task, profile)
        if task.options.output_schema is not None:
            await self._schemas.check_schema(task.options.output_schema)
        previous = await self._previous_run(task)
        task = task.with_options(remote=sessions.remote_for(task.options.remote, previous))
        machine = self._machines.get(task.options.remote)
        try:
            run = await self._run_on(machine, task, previous, profile)
        except LaunchError as error:
            request = self._request(replace(task, session_id=None), task.cwd, previous, profile)
            run = Run(self._invocation(request, profile), machine, self._clock)
            run.end(Ending.LAUNCH_FAILED, error.failure)
        await self._supervisor.adopt(run, connector)
        return run.id

    async def _run_on(
        self, machine: Machine, task: Task, previous: RunSummary | None, profile: Profile
    ) -> Run:
        """Passes the guards that need the machine. Raises `LaunchError` if it is unreachable."""
        directory = await machine.launcher.resolve_directory(task.cwd)
        task = await self._with_prompt_file(task, machine.launcher, profile)
        if task.handoff_from is not None:
            prompt = await self._handoffs.add_to(task.prompt, task.handoff_from)
            check_prompt("prompt with handoff_from", prompt, profile)
            task = replace(task, prompt=prompt)
        if task.session_id == LATEST_SESSION:
            previous = await self._latest_run(task, directory)
        sessions.check_directory(directory.path, previous, profile)
        request = self._request(task, directory.path, previous, profile)
        request, warnings = await confine(request, profile, machine, self._policy)
        if request.options.verify:
            request = await confine_verify(request, machine, self._policy, self._parts_of)
        if task.team_memory:
            request = with_team_memory(request)
            check_prompt("prompt with team_memory", request.prompt, profile)
        self._drivers(task.provider).check(request, directory)
        await self._windows.admit(request)
        invocation = self._invocation(request, profile)
        invocation.notices += warnings
        return Run(
            invocation,
            machine,
            self._clock,
            follows=previous and previous.id,
            in_git_repository=directory.in_git_repository,
        )

    def _connector(self, task: Task) -> Connector:
        if not task.options.terminal:
            return self._piped
        if self._terminal is None:
            raise InvalidRequest(
                "terminal runs need AGENTNAVE_TOOLSETS=terminal; use start_agent instead"
            )
        return self._terminal

    async def _previous_run(self, task: Task) -> RunSummary | None:
        if task.session_id is None or task.session_id == LATEST_SESSION:
            return None
        return await self._store.last_on_session(task.provider, task.session_id)

    async def _latest_run(self, task: Task, directory: Directory) -> RunSummary:
        return sessions.latest_run(
            await self._store.recent_in(
                task.provider, directory.path, task.options.remote, _RUNS_SEARCHED_FOR_LATEST
            )
        )

    async def _with_prompt_file(
        self, task: Task, launcher: ProcessLauncher, profile: Profile
    ) -> Task:
        if task.prompt_file is None:
            return task
        data = await launcher.read_file(task.prompt_file, limits.PROMPT_BYTES)
        text = decode_prompt_file(task.prompt_file, data)
        check_prompt(f"prompt_file {task.prompt_file}", text, profile)
        prompt = f"{task.prompt}\n\n{text}"
        check_prompt(f"prompt with {task.prompt_file}", prompt, profile)
        return replace(task, prompt=prompt)

    def _request(
        self, task: Task, cwd: str, previous: RunSummary | None, profile: Profile
    ) -> Request:
        asked = task.access or (previous.access if previous else Access.INHERIT)
        needed = self._drivers(task.provider).access_needed(task.options.provider_options)
        session_id = previous.session_id if previous else task.session_id
        access = self._policy.grant(asked, needed, profile)
        self._policy.check_widening(task.options, access)
        return Request(task.provider, task.prompt, cwd, session_id, task.options, access)

    def _invocation(self, request: Request, profile: Profile) -> Invocation:
        return Invocation(str(uuid.uuid4()), request, profile, self._redactor)
