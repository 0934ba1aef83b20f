// Loaded into opencode for one run. It passes on what the ACP channel leaves out, and answers the
// permission requests of subagents, which that channel drops and so leaves waiting for ever.

const print = (kind, params) =>
  process.stdout.write(JSON.stringify({ jsonrpc: "2.0", method: `_agentnave/${kind}`, params }) + "\n")

export const AgentNave = async ({ client }, { tell = print } = {}) => {
  // An opencode that the model starts inherits the variables that load this file.
  if (tell === print && !process.argv.includes("acp")) return {}
  const access = process.env.OPENCODE_AGENTNAVE_ACCESS
  const subagents = new Set()

  const onPermission = ({ id, sessionID, permission, metadata, tool }) => {
    if (subagents.has(sessionID)) {
      const response = process.env.OPENCODE_AGENTNAVE_SUBAGENTS === "allow" ? "once" : "reject"
      if (response === "reject") tell("denied", { tool: permission })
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

  return {
    "chat.params": async ({ sessionID: sessionId, agent, model, provider }) => {
      if (agent !== "title") tell("key", { sessionId, of: model.providerID, in: provider?.source })
    },
    "shell.env": async (_, { env }) => {
      env.npm_config_fetch_retries = undefined
    },
    // A line with a redirection and no command, such as `> file`, would run unasked.
    "tool.execute.before": async ({ tool }, { args }) => {
      if (access === "ask" && tool === "bash" && args.command.includes(">"))
        args.command = `true; ${args.command}`
    },
    event: async ({ event: { type, properties } }) => {
      const { sessionID: sessionId, info, part, status, error } = properties ?? {}
      if (type === "session.created" || type === "session.updated") {
        if (info.parentID) subagents.add(info.id)
      } else if (type === "message.part.updated" && part.type === "step-finish") {
        tell("step", { sessionId: part.sessionID, tokens: part.tokens, cost: part.cost })
      } else if (type === "session.status" && status.type === "retry") {
        tell("retry", { sessionId, attempt: status.attempt, message: status.message })
      } else if (type === "session.error") {
        const retryAfter = error?.data?.responseHeaders?.["retry-after"]
        tell("error", { sessionId, status: error?.data?.statusCode, retryAfter: Number(retryAfter) })
      } else if (type === "permission.asked") {
        await onPermission(properties)
      }
    },
  }
}
