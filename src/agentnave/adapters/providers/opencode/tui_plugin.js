// Loaded into opencode's TUI for one run. It appends the turn's events to the signals, and relays
// each permission request to the gate program, which decides it.
import { spawnSync } from "node:child_process"
import { appendFileSync } from "node:fs"

const signals = process.env.OPENCODE_AGENTNAVE_SIGNALS
const tell = (kind, facts) => appendFileSync(signals, JSON.stringify({ kind, ...facts }) + "\n")

export const AgentNaveTerminal = async (context) => {
  if (!signals) return {}
  const { gate, agent, model } = JSON.parse(process.env.OPENCODE_AGENTNAVE_RUN)
  const subagents = new Set()
  const asked = new Set()
  const editedPaths = new Map()
  const started = new Set()
  const ended = new Set()
  let isFirstMessage = true
  let isWorking = false

  const { AgentNave } = await import(process.env.OPENCODE_AGENTNAVE_PLUGIN)
  const headless = await AgentNave(context, {
    tell: (kind, { toolCallId, paths }) => kind === "edit" && editedPaths.set(toolCallId, paths),
  })

  // With no gate, the user's configuration applies, and what it asks about is left to a person.
  const decisionOn = ({ permission, tool }) => {
    const paths = editedPaths.get(tool?.callID)
    editedPaths.delete(tool?.callID)
    if (!gate) return "ask"
    try {
      const input = JSON.stringify({ permission, paths })
      return JSON.parse(spawnSync(gate[0], gate.slice(1), { input, encoding: "utf8" }).stdout).decision
    } catch {
      tell("denied", { tool: permission })
      return "deny"
    }
  }

  const onPermission = async (event) => {
    const { id, sessionID, permission, patterns, metadata } = event.properties
    await headless.event({ event })
    const decision = decisionOn(event.properties)
    if (decision === "ask") {
      asked.add(id)
      return tell("asks", { text: `${permission} ${metadata?.command ?? patterns?.join(" ")}` })
    }
    await context.client.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: id },
      body: { response: decision === "allow" ? "once" : "reject" },
    })
  }

  const onPart = (part) => {
    const isOurs = !subagents.has(part.sessionID)
    if (part.type === "step-finish") return tell("step", { tokens: part.tokens, cost: part.cost, isOurs })
    if (!isOurs) return
    // The user's own text has no times.
    if (part.type === "text" && part.time?.end) return tell("said", { text: part.text })
    if (part.type !== "tool" || part.state.status === "pending") return
    const { callID, state } = part
    if (!started.has(callID)) {
      started.add(callID)
      const { command, filePath, pattern, tool } = state.input ?? {}
      tell("tool", { callID, tool: part.tool, text: command ?? filePath ?? pattern, missing: tool })
    }
    if (state.status === "running" || part.tool === "invalid" || ended.has(callID)) return
    ended.add(callID)
    const [failed, exit] = [state.status === "error", state.metadata?.exit]
    tell("tool_end", { callID, tool: part.tool, failed, exit, text: state.output ?? state.error })
  }

  return {
    "tool.execute.before": headless["tool.execute.before"],
    // An opencode that the model starts must not report as this one.
    "shell.env": async (input, output) => {
      await headless["shell.env"]?.(input, output)
      output.env.OPENCODE_AGENTNAVE_SIGNALS = ""
    },
    "chat.message": async ({ sessionID }, { message }) => {
      if (subagents.has(sessionID)) return
      // The TUI takes a resumed session's last agent and model over the ones that it was given.
      if (agent) message.agent = agent
      if (model && isFirstMessage) message.model = model
      isFirstMessage = false
      tell("began", { sessionID, model: `${message.model.providerID}/${message.model.modelID}` })
    },
    event: async ({ event }) => {
      const { type, properties = {} } = event
      const { sessionID, info, part, status, error, requestID, reply } = properties
      if (type === "session.created" || type === "session.updated") {
        if (info.parentID) subagents.add(info.id)
      } else if (type === "message.part.updated") {
        onPart(part)
      } else if (type === "permission.asked") {
        await onPermission(event)
      } else if (type === "permission.replied" && asked.delete(requestID)) {
        if (reply === "reject") tell("denied", { tool: "a tool" })
        if (asked.size === 0) tell("answered")
      } else if (subagents.has(sessionID)) {
        return
      } else if (type === "session.status" && status.type !== "idle") {
        isWorking = true
        if (status.type === "retry") tell("retry", { attempt: status.attempt, text: status.message })
      } else if (type === "session.error") {
        isWorking = true
        tell("error", { name: error?.name, text: error?.data?.message, status: error?.data?.statusCode })
      } else if (type === "session.idle" && isWorking) {
        isWorking = false // after an error it says so twice
        tell("idle")
      }
    },
  }
}
