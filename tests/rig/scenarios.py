"""What `python -m tests.rig record` has each real CLI do. Each function gives one fixture."""

import anyio

from agentnave.domain.provider import Interrupt
from tests.support.matrix import MATRIX, STALL_SECONDS

SCHEMA = {
    "type": "object",
    "properties": {"count": {"type": "integer"}},
    "required": ["count"],
    "additionalProperties": False,
}
SCENARIOS = {}


def scenario(ends, *, needs=lambda lab: True, **setup):
    """`ends` is any status or reason that a recording must show; `setup` is for its `Lab`."""

    def register(perform):
        SCENARIOS[perform.__name__] = (perform, ends, needs, setup)
        return perform

    return register


@scenario("succeeded")
async def answer(studio):
    await studio.run("RUN:mark made", "SAY:só 漢字 🙂", access="full")


@scenario("succeeded")
async def resume(studio):
    earlier = await studio.run("SAY:remembered")
    await studio.run("RECALL", session_id=earlier.progress.session_id)


@scenario("succeeded", needs=lambda lab: lab.profile.abilities.switch_model)
async def switch_model(studio):
    take = await studio.run("SAY:first")
    take.call("begin_turn", "SAY:second", studio.lab.models[1])
    await take.finish()


@scenario("succeeded")
async def schema(studio):
    await studio.run('JSON:{"count": 3}', output_schema=SCHEMA)


@scenario("permission_denied")
async def denied(studio):
    await studio.run(f"WRITE:{studio.lab.box.root}/outside", "SAY:gave up", access="edit")


@scenario("succeeded", needs=lambda lab: lab.profile.uses_our_sandbox)
async def sandboxed(studio):
    await studio.run("RUN:mark 'made here' && ls", "SAY:marked", access="edit", sandbox=True)
    assert (studio.lab.work / "made here").exists()


@scenario("permission_denied")
async def approvals(studio):
    root, ask = studio.lab.box.root, studio.lab.traits.needing_approval
    steps = ask(f"mark {root}/allowed"), ask(f"mark {root}/denied"), "SAY:half done"
    take = await studio.begin(*steps, access="ask")
    for allow in (True, False):
        await take.until(lambda: take.approvals)
        take.call("answer", next(iter(take.approvals)), allow, None)
    await take.finish()


@scenario("succeeded", needs=lambda lab: lab.profile.abilities.steer)
async def steer(studio):
    take = await studio.begin("RUN:hold steered", "SAY:unsteered", access="full")
    await take.until(lambda: studio.lab.pid("steered") and take.progress.tool_calls)
    take.call("steer", "00000000-0000-4000-8000-000000000001", "SAY:steered")
    await take.until(lambda: take.has_reported("Steered"))
    studio.lab.release("steered")
    await take.finish()


@scenario("cancelled", needs=lambda lab: lab.profile.abilities.interrupt is not Interrupt.NONE)
async def interrupt(studio):
    take = await studio.begin("RUN:hold interrupted", "SAY:never said", access="full")
    await take.until(lambda: studio.lab.pid("interrupted") and take.progress.tool_calls)
    take.call("interrupt")
    await take.finish()


@scenario("succeeded", needs=lambda lab: lab.traits.retried_status, retries=2)
async def retry(studio):
    await studio.run(f"FLAKY:{studio.lab.traits.retried_status}:1", "SAY:at last")


@scenario("model_not_found")
async def unknown_model(studio):
    await studio.run("SAY:hello", options={"model": studio.lab.traits.unknown_model})


@scenario("session_not_found")
async def unknown_session(studio):
    await studio.run("SAY:hello", session_id=studio.lab.traits.unknown_session)


@scenario("not_signed_in", signed_in=False)
async def signed_out(studio):
    await studio.run("SAY:hello")


def _matrix_scenario(case):
    async def perform(studio):
        take = await studio.begin(*case.steps, access="full")
        if studio.lab.traits.own_endings.get(case.name) == "keeps trying":
            with anyio.move_on_after(STALL_SECONDS):
                await take.finish()
            take.call("interrupt")
        await take.finish()

    return perform, None, lambda lab: True, {}


SCENARIOS |= {case.fixture: _matrix_scenario(case) for case in MATRIX}
