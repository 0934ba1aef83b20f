// Loaded into opencode for one run. It reports the model's text and how each reply ended, which the
// ACP channel does not tell apart from a summary. It stops a session that would loop for ever. And it
// answers the permission requests of subagents, which that channel drops and so leaves waiting.

// opencode repeats a request without end if its reply has no finish reason, or never fits the context.
const MOST_REPEATS = 3
// Newer versions give up by themselves after this many retries. Older ones never do.
const MOST_RETRIES = 5
const MOST_KEPT = 1000
const HARMLESS_REDIRECTION = /(?<= )(?:[12]?>&[12]|[12&]?>>? ?\/dev\/null)(?=[ ;|]|$)/g

// These outlast an instance of the plugin: opencode makes a new one as it shuts down in mid-call.
const startedCalls = new Set()
const endedCalls = new Set()

const print = (kind, params) =>
  process.stdout.write(JSON.stringify({ jsonrpc: "2.0", method: `_agentnave/${kind}`, params }) + "\n")

const newTurn = () => ({
  text: "",
  textPartId: null,
  calledTool: false,
  summaryId: null,
  fragments: "",
  reason: null,
  unfinished: 0,
  overflows: 0,
})

export const AgentNave = async ({ client }, { tell = print, subagents = new Set() } = {}) => {
  // An opencode that the model starts inherits the variables that load this file.
  if (tell === print && !process.argv.includes("acp")) return {}
  const access = process.env.OPENCODE_AGENTNAVE_ACCESS
  const turns = new Map()

  const turnOf = (sessionId) => turns.get(sessionId) ?? turns.set(sessionId, newTurn()).get(sessionId)
  const dropOldest = (kept) => kept.size > MOST_KEPT && kept.delete(kept.keys().next().value)

  const giveUp = (sessionId, cause, facts) => {
    tell("gave_up", { sessionId, cause, ...facts })
    client.session.abort({ path: { id: sessionId } }).catch(() => {})
  }

  const onPermission = ({ id, sessionID, permission, patterns, metadata, tool }) => {
    if (subagents.has(sessionID)) {
      const response = process.env.OPENCODE_AGENTNAVE_SUBAGENTS === "allow" ? "once" : "reject"
      if (response === "reject") tell("denied", { tool: permission, detail: metadata?.command ?? patterns?.join(" ") })
      return client.postSessionIdPermissionsPermissionId({
        path: { id: sessionID, permissionID: id },
        body: { response },
      })
    }
    if (permission !== "edit") return
    const patched = metadata.files?.flatMap((file) => [file.filePath, file.movePath])
    const paths = (patched ?? [metadata.filepath]).filter(Boolean)
    tell("edit", { toolCallId: tool?.callID, paths })
  }

  const onStepFinish = (turn, { sessionID: sessionId, messageID, reason, tokens, cost }) => {
    tell("step", { sessionId, tokens, cost })
    // Some APIs give the reason "stop" to a reply that calls a tool.
    if (turn.calledTool) reason = "tool-calls"
    turn.unfinished = reason === "unknown" ? turn.unfinished + 1 : 0
    if (messageID !== turn.summaryId) {
      const { text, fragments } = turn
      const isRepeated = text.startsWith(fragments)
      turn.fragments = reason !== "unknown" ? "" : isRepeated ? text : fragments + text
      turn.reason = reason
      turn.overflows = 0
      const earlier = isRepeated ? "" : fragments
      tell("reply", { sessionId, reason, text, earlier, hasUsage: tokens?.output > 0 })
    }
    if (turn.unfinished === MOST_REPEATS) giveUp(sessionId, "unfinished")
  }

  const onCall = ({ sessionID: sessionId, callID, tool, state }) => {
    if (state.status === "pending" || state.time?.compacted) return
    const { command, filePath, pattern, tool: missing } = state.input ?? {}
    const subject = command ?? filePath ?? pattern
    if (!startedCalls.has(callID)) {
      dropOldest(startedCalls.add(callID))
      tell("tool", { sessionId, callID, tool, text: subject, missing })
    }
    if (state.status === "running" || tool === "invalid" || endedCalls.has(callID)) return
    dropOldest(endedCalls.add(callID))
    const [failed, exit] = [state.status === "error", state.metadata?.exit]
    tell("tool_end", { sessionId, callID, tool, failed, exit, subject, text: state.output ?? state.error })
  }

  const onPart = (part) => {
    const turn = turnOf(part.sessionID)
    if (part.type === "step-start") {
      Object.assign(turn, { text: "", textPartId: null, calledTool: false })
    } else if (part.type === "step-finish") {
      onStepFinish(turn, part)
    } else if (part.type === "tool") {
      turn.calledTool ||= part.state.status === "pending" && !part.metadata?.providerExecuted
      // The ACP channel has only the main session's calls.
      if (tell !== print || subagents.has(part.sessionID)) onCall(part)
    } else if (part.type === "text" && part.time && !part.synthetic && part.messageID !== turn.summaryId) {
      // The user's own text has no times.
      turn.textPartId = part.id
      if (!part.time.end) return
      turn.text += part.text
      if (tell !== print) tell("said", { sessionId: part.sessionID, text: turn.text })
    }
  }

  const onError = (sessionId, { name, data } = {}) => {
    const retryAfter = Number(data?.responseHeaders?.["retry-after"])
    const error = { name, text: data?.message, status: data?.statusCode, retryAfter }
    tell("error", { sessionId, ...error })
    if (name === "ContextOverflowError" && ++turnOf(sessionId).overflows === MOST_REPEATS)
      giveUp(sessionId, "error", error)
  }

  const onRetry = (sessionId, { attempt, message: text, next }) => {
    if (attempt > MOST_RETRIES) return giveUp(sessionId, "error", { name: "APIError", text })
    tell("retry", { sessionId, attempt, text, wait: Math.ceil((next - Date.now()) / 1000) })
  }

  return {
    "chat.message": async ({ sessionID }) => {
      turns.set(sessionID, newTurn())
      dropOldest(turns)
    },
    "chat.params": async ({ sessionID: sessionId, agent, model, provider }) => {
      if (agent !== "title") tell("key", { sessionId, of: model.providerID, in: provider?.source })
    },
    // After a compaction it tells the model to go on. That is wrong if the model has answered, and
    // if the prompt itself was too large: the model would answer a summary of it.
    "experimental.compaction.autocontinue": async ({ sessionID, overflow }, output) => {
      const { reason } = turnOf(sessionID)
      if (reason === "stop" || (overflow && !reason)) output.enabled = false
    },
    "shell.env": async (_, { env }) => {
      env.npm_config_fetch_retries = undefined
      env.OPENCODE_AGENTNAVE_TOOL = "1"
    },
    // A line with a redirection and no command, such as `> file`, would run unasked.
    "tool.execute.before": async ({ tool }, { args }) => {
      if (access !== "ask" || tool !== "bash") return
      if (args.command.replace(HARMLESS_REDIRECTION, "").includes(">")) args.command = `true; ${args.command}`
    },
    event: async ({ event: { type, properties } }) => {
      const { sessionID: sessionId, info, part, partID, delta, status, error } = properties ?? {}
      if (type === "session.created" || type === "session.updated") {
        if (info.parentID) dropOldest(subagents.add(info.id))
      } else if (type === "message.updated" && info.summary === true) {
        const turn = turnOf(info.sessionID)
        turn.summaryId = info.id
        if (turn.reason === "stop") tell("answered_before_summary", { sessionId: info.sessionID })
      } else if (type === "message.part.updated") {
        onPart(part)
      } else if (type === "message.part.delta" && partID === turnOf(sessionId).textPartId) {
        tell("text", { sessionId, partId: partID, text: delta })
      } else if (type === "session.status" && status.type === "retry") {
        onRetry(sessionId, status)
      } else if (type === "session.error") {
        onError(sessionId, error)
      } else if (type === "permission.asked") {
        await onPermission(properties)
      }
    },
  }
}
