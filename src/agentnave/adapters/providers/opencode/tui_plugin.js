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
  const asked = new Map()
  const editedPaths = new Map()
  let isFirstMessage = true
  let isWorking = false
  let turn = {}

  const onReport = (kind, report) => {
    const isOurs = !subagents.has(report.sessionId)
    if (kind === "edit") editedPaths.set(report.toolCallId, report.paths)
    else if (["step", "tool", "tool_end"].includes(kind)) tell(kind, { ...report, isOurs })
    else if (kind === "retry" || (kind === "said" && isOurs)) tell(kind, report)
    else if (!isOurs || turn.gaveUp) return
    else if (kind === "answered_before_summary") turn.hasAnswered = true
    else if (kind === "reply") {
      turn = { lastReply: report }
      tell(kind, report)
    } else if (kind === "gave_up") {
      tell(kind, { ...report, lastReply: turn.lastReply, hasAnswered: turn.hasAnswered })
      turn.gaveUp = true
    } else if (kind === "error") {
      isWorking = true
      turn.error = { ...report, hasAnswered: turn.hasAnswered }
      // After an overflow it compacts the session and tries again, so that one waits for the end.
      if (report.name !== "ContextOverflowError") tell(kind, turn.error)
    }
  }

  const onIdle = () => {
    isWorking = false // after an error it says so twice
    const { error, gaveUp, lastReply = {} } = turn
    if (error?.name === "ContextOverflowError" && !gaveUp) tell("error", error)
    tell("idle", error || gaveUp ? {} : { lastReply })
  }

  const { AgentNave } = await import(process.env.OPENCODE_AGENTNAVE_PLUGIN)
  const headless = await AgentNave(context, { tell: onReport, subagents })

  // With no gate, the user's configuration applies, and what it asks about is left to a person.
  const decisionOn = ({ permission, tool, metadata }, detail) => {
    const paths = editedPaths.get(tool?.callID)
    editedPaths.delete(tool?.callID)
    if (!gate) return "ask"
    try {
      const input = JSON.stringify({ permission, paths, detail, command: metadata?.command })
      return JSON.parse(spawnSync(gate[0], gate.slice(1), { input, encoding: "utf8" }).stdout).decision
    } catch {
      tell("denied", { tool: permission, detail })
      return "deny"
    }
  }

  const onPermission = async (event) => {
    const { id, sessionID, permission, patterns, metadata } = event.properties
    const detail = metadata?.command ?? patterns?.join(" ")
    // The other plugin would answer a subagent's request itself.
    if (!subagents.has(sessionID)) await headless.event({ event })
    const decision = decisionOn(event.properties, detail)
    if (decision === "ask") {
      asked.set(id, { tool: permission, detail })
      return tell("asks", { text: `${permission} ${detail}` })
    }
    await context.client.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: id },
      body: { response: decision === "allow" ? "once" : "reject" },
    })
  }

  return {
    ...headless,
    // An opencode that the model starts must not report as this one.
    "shell.env": async (input, output) => {
      await headless["shell.env"]?.(input, output)
      output.env.OPENCODE_AGENTNAVE_SIGNALS = ""
    },
    "chat.message": async ({ sessionID }, { message }) => {
      await headless["chat.message"]({ sessionID })
      if (subagents.has(sessionID)) return
      // The TUI takes a resumed session's last agent and model over the ones that it was given.
      if (agent) message.agent = agent
      if (model && isFirstMessage) message.model = model
      isFirstMessage = false
      turn = {}
      tell("began", { sessionID, model: `${message.model.providerID}/${message.model.modelID}` })
    },
    event: async ({ event }) => {
      const { type, properties = {} } = event
      const { sessionID, status, requestID, reply } = properties
      if (type === "permission.asked") return onPermission(event)
      headless.event({ event }) // not awaited, so that the signals keep the order of the events
      if (type === "permission.replied" && asked.has(requestID)) {
        if (reply === "reject") tell("denied", asked.get(requestID))
        asked.delete(requestID)
        if (asked.size === 0) tell("answered")
      } else if (subagents.has(sessionID)) {
        return
      } else if (type === "session.status" && status.type !== "idle") {
        isWorking = true
      } else if (type === "session.idle" && isWorking) {
        onIdle()
      }
    },
  }
}
