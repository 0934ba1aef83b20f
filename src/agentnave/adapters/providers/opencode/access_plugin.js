// Loaded into opencode at the levels below `full`. It writes the rules of the run's own agent: those
// of the level, less whatever the user's rules deny. Of opencode's rules, the last that matches wins.
import { existsSync } from "node:fs"
import { dirname, join } from "node:path"

const STAND_IN = process.env.SHELL
const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]
// For these, opencode's TUI exits unless the rule is an action alone.
const WITHOUT_PATTERNS = ["todowrite", "question", "webfetch", "websearch", "doom_loop"]

const matches = (text, pattern) => {
  const source = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".")
  return new RegExp(`^${source}$`, "s").test(text)
}

// An action alone stands for `{"*": action}`, for a tool and for a whole set of rules alike.
const entriesOf = (rules) => Object.entries(typeof rules === "string" ? { "*": rules } : (rules ?? {}))

const rulesForTool = (tool, level, usersRules) => {
  const ours = entriesOf(level[tool] ?? level["*"])
  if (ours.every(([, action]) => action === "deny")) return "deny"
  let rules = new Map(ours)
  const append = (pattern, action) => {
    rules.delete(pattern)
    rules.set(pattern, action)
  }
  const applying = usersRules.filter(([name]) => matches(tool, name))
  for (const [pattern, action] of applying.flatMap(([, patterns]) => entriesOf(patterns))) {
    if (pattern === "*") {
      rules = new Map(action === "deny" ? [["*", "deny"]] : ours)
    } else if (action === "deny") {
      append(pattern, "deny")
    } else if ([...rules.values()].includes("deny")) {
      // An exception to a denial gets what the level gives, and never more.
      append(pattern, ours.findLast(([own]) => matches(pattern, own))[1])
      const narrower = pattern.endsWith("*") ? ours.filter(([own]) => own !== "*") : []
      for (const [own, ownAction] of narrower) append(pattern + own.slice(1), ownAction)
    }
  }
  if (!WITHOUT_PATTERNS.includes(tool)) return Object.fromEntries(rules)
  return [...rules.values()].includes("deny") ? "deny" : rules.get("*")
}

// opencode leaves the project's instructions out together with the project's configuration.
const instructionsOf = (directory, worktree) => {
  const folders = [directory]
  for (let folder = directory; folder !== worktree && folder !== dirname(folder); ) {
    folder = dirname(folder)
    folders.push(folder)
  }
  const found = INSTRUCTION_FILES.map((name) => folders.map((f) => join(f, name)).filter(existsSync))
  return found.find((paths) => paths.length) ?? []
}

export const AgentNaveAccess = async ({ directory, worktree }) => ({
  config: async (config) => {
    const { agent, level, sandbox } = JSON.parse(process.env.OPENCODE_AGENTNAVE_RULES)
    // Another plugin may choose a shell, before this hook or after it.
    if (sandbox) Object.defineProperty(config, "shell", { get: () => STAND_IN, set() {}, enumerable: true })
    const usualAgent = config.agent[config.default_agent ?? "build"]
    const usersRules = [config.permission, usualAgent?.permission].flatMap(entriesOf)
    const named = [...usersRules.map(([name]) => name), ...Object.keys(level)]
    // Names with a wildcard go first, so that they never outrank a tool's own rules.
    const tools = new Set(["*", ...named.filter((name) => /[*?]/.test(name)), ...named])
    const rules = [...tools].map((tool) => [tool, rulesForTool(tool, level, usersRules)])
    config.agent[agent] = { mode: "primary", permission: Object.fromEntries(rules) }
    config.instructions = [...instructionsOf(directory, worktree), ...(config.instructions ?? [])]
  },
})
