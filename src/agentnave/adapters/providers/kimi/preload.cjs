// Node loads this before Kimi Code, for one run. Kimi has no plugin, flag or variable that lasts
// for one run, and its ACP mode hides failures and usage, and writes in a repository unasked. So
// this adds a few calls to Kimi's program, in memory, as Node reads it.
//
// It is all or nothing. If any place is not found, the program is left as it is, "ready" is never
// reported, and the driver refuses each level that depends on this file.

const { registerHooks } = require("node:module")

const PREFIX = "KIMI_AGENTNAVE_"
const asksAboutAll = process.env[`${PREFIX}ASK`] === "1"
const standIn = process.env[`${PREFIX}SHELL`]

const tell = (kind, params) =>
  process.stdout.write(JSON.stringify({ jsonrpc: "2.0", method: `_agentnave/${kind}`, params }) + "\n")

const EVENTS = {
  TurnStepStarted: "step_started",
  TurnStepCompleted: "step_ended",
  TurnStepRetrying: "retry",
  TurnEnded: "turn_ended",
  UsageRecord: "usage",
  PermissionApprovalRequested: "asks",
  ToolCallStarted: "tool_started",
  ToolResultEvent: "tool_ended",
  TaskStarted: "task_started",
  TaskTerminated: "task_ended",
}

const calls = {
  event(kind, Event, fields) {
    // ACP itself reports the main agent's tool calls.
    if (!(kind.startsWith("tool_") && fields.agentId === "main")) tell(kind, fields)
    return new Event(fields)
  },
  ruling(policy, { turnId, toolCall }, result) {
    if (result?.kind === "ask") tell("objects", { turnId, toolCallId: toolCall.id, policy })
    return asksAboutAll && result?.kind === "approve" ? { kind: "ask" } : result
  },
  veto({ turnId, toolCall }, refusal) {
    tell("vetoed", { turnId, toolCallId: toolCall.id })
    return refusal
  },
  // Kimi begins turns of its own, for a goal, a schedule or a task that has ended. ACP shows
  // nothing of them, so they would edit files and spend tokens after the run has its result.
  began(turn, agentId, origin) {
    if (agentId === "main" && origin.kind !== "user") queueMicrotask(() => turn.cancel())
  },
  shell: (usual) => standIn || usual,
  // Plan mode refuses each edit, and no level below `ask` lets the model leave it.
  mayBeginWithPlan: !asksAboutAll,
}

// Each text must be in the program exactly once, but an event may be made in several places.
const ONCE = [
  ["const result = await policy.evaluate(context);",
    "const result = agentNave.ruling(policy.name, context, await policy.evaluate(context));"],
  ["if (reason !== void 0) event.veto(denyToolExecution(reason));",
    "if (reason !== void 0) event.veto(agentNave.veto(event, denyToolExecution(reason)));"],
  ['turn.state = "running";',
    'turn.state = "running"; agentNave.began(turn, this.scopeContext.agentId, prompt.origin);'],
  ['processService.spawn(env.shellPath, ["-c", shellCommand]',
    'processService.spawn(agentNave.shell(env.shellPath), ["-c", shellCommand]'],
  ['if (this.config.get("defaultPlanMode") === true)',
    'if (agentNave.mayBeginWithPlan && this.config.get("defaultPlanMode") === true)'],
]

function withCalls(program) {
  const counts = new Map()
  const events = Object.entries(EVENTS).map(([name, kind]) => [`new ${name}(`, `agentNave.event("${kind}", ${name}, `])
  const changes = new Map([...ONCE, ...events])
  const anyText = [...changes.keys()].map((text) => text.replace(/\W/g, "\\$&")).join("|")
  const changed = program.replace(new RegExp(anyText, "g"), (text) => {
    counts.set(text, (counts.get(text) ?? 0) + 1)
    return changes.get(text)
  })
  return counts.size === changes.size && ONCE.every(([text]) => counts.get(text) === 1) ? changed : null
}

function hideFromChildren() {
  for (const name of Object.keys(process.env)) if (name.startsWith(PREFIX)) delete process.env[name]
  const users = process.env.NODE_OPTIONS.split(" ").filter((word) => !word.includes(PREFIX)).join(" ")
  if (users.trim()) process.env.NODE_OPTIONS = users
  else delete process.env.NODE_OPTIONS
}

// A version manager's launcher may be a Node program too. It passes the variables on untouched.
const hooks = registerHooks?.({
  load(url, context, next) {
    const loaded = next(url, context)
    if (!url.endsWith("/dist/main.mjs")) return loaded
    const source = withCalls(String(loaded.source))
    if (source === null) return loaded
    hooks.deregister()
    hideFromChildren()
    globalThis.agentNave = calls
    tell("ready", {})
    return { ...loaded, source }
  },
})
