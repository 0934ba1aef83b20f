// Loaded into opencode's TUI for one run. It appends the turn's events to the signals, and settles
// the requests that the access level leaves no doubt about, as the headless driver does.
import { appendFileSync } from "node:fs"

const signals = process.env.OPENCODE_AGENTNAVE_SIGNALS
const tell = (kind, facts) => appendFileSync(signals, JSON.stringify({ kind, ...facts }) + "\n")

export const AgentNaveTerminal = async (context) => {
  if (!signals) return {}
  const { access, cwd, agent, model } = JSON.parse(process.env.OPENCODE_AGENTNAVE_RUN)
  const subagents = new Set()
  const asked = new Set()
  const landings = new Map()
  const calls = new Set()
  let isFirstMessage = true
  let isWorking = false

  const { AgentNave } = await import(process.env.OPENCODE_AGENTNAVE_PLUGIN)
  const headless = await AgentNave(context, {
    tell: (kind, { toolCallId, paths }) => kind === "edit" && landings.set(toolCallId, paths),
  })

  const isOrdinary = (path) =>
    path?.startsWith(`${cwd}/`) && !/\/(\.git|\.opencode|opencode\.jsonc?)(\/|$)/i.test(path.slice(cwd.length))

  const settled = ({ permission, tool }) => {
    if (access === "full") return "once"
    const paths = landings.get(tool?.callID) ?? []
    landings.delete(tool?.callID)
    const editsInCwd = permission === "edit" && paths.length > 0 && paths.every(isOrdinary)
    if (editsInCwd && (access === "edit" || access === "ask")) return "once"
    return access === "edit" || access === "read_only" ? "reject" : null
  }

  const onPermission = async (event) => {
    const { id, sessionID, permission, patterns, metadata } = event.properties
    await headless.event({ event })
    const response = settled(event.properties)
    if (!response) {
      asked.add(id)
      return tell("asks", { text: `${permission} ${metadata?.command ?? patterns?.join(" ")}` })
    }
    if (response === "reject") tell("denied", { tool: permission })
    await context.client.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: id },
      body: { response },
    })
  }

  const onPart = (part) => {
    const isOurs = !subagents.has(part.sessionID)
    if (part.type === "step-finish") return tell("step", { tokens: part.tokens, cost: part.cost, isOurs })
    if (!isOurs) return
    // The user's own text has no times.
    if (part.type === "text" && part.time?.end) return tell("said", { text: part.text })
    if (part.type !== "tool" || part.state.status === "pending" || calls.has(part.callID)) return
    calls.add(part.callID)
    const { command, filePath, pattern, tool } = part.state.input ?? {}
    tell("tool", { tool: part.tool, text: command ?? filePath ?? pattern, missing: tool })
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
