// Uses AgentNave through the official TypeScript client, and prints what it got as JSON.
// The one argument is JSON: the client's entry file, the negotiation mode, the server, and a cwd.
import { pathToFileURL } from "node:url";

const { entry, mode, server, cwd } = JSON.parse(process.argv[2]);
const { Client, StreamableHTTPClientTransport } = await import(pathToFileURL(entry));
const { StdioClientTransport } = await import(new URL("stdio.mjs", pathToFileURL(entry)));

const client = new Client(
  { name: "official", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
const seen = { errors: [], forms: [] };
client.onerror = (error) => seen.errors.push(String(error));
client.setRequestHandler("elicitation/create", ({ params }) => {
  seen.forms.push(params.message);
  return { action: "accept", content: { decision: "allow" } };
});
await client.connect(
  server.url
    ? new StreamableHTTPClientTransport(new URL(server.url), {
        requestInit: { headers: { Authorization: `Bearer ${server.token}` } },
      })
    : new StdioClientTransport(server),
);

// Once it has the list, the client checks each result against its tool's output schema.
seen.version = client.getNegotiatedProtocolVersion();
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
const call = (name, given) => client.callTool({ name, arguments: given });
const reply = async (name, given) => (await call(name, given)).structuredContent;

const task = { provider: "claude", cwd, wait_timeout_seconds: 50 };
const run = await reply("start_agent", { ...task, prompt: "answer(ask('make'))", access: "ask" });
const id = { invocation_id: run.invocation_id };
seen.output = run.result.output;
seen.waited = (await reply("wait_agent", id)).result.status;
seen.page = (await reply("read_agent", { ...id, view: "output" })).text;
const more = await reply("send_agent", { ...id, message: "hang()" });
seen.cancelled = (await reply("cancel_agent", { invocation_id: more.invocation_id })).result.status;
seen.finished = (await reply("wait_agents", { invocation_ids: [id.invocation_id] })).finished.length;
seen.runs = (await reply("list_agents", {})).agents.length;
seen.providers = (await reply("list_providers", {})).providers.length;
seen.refused = (await call("answer_agent", { ...id, request_id: "none", allow: false })).isError;
seen.unknown = await call("no_such_tool", {}).catch((error) => error.code);

const { resources } = await client.listResources();
const { uri } = resources.find((each) => each.uri.endsWith(`${id.invocation_id}/output`));
seen.resource = (await client.readResource({ uri })).contents[0].text;
seen.templates = (await client.listResourceTemplates()).resourceTemplates.length;
const [{ name }] = (await client.listPrompts()).prompts;
seen.prompt = (await client.getPrompt({ name, arguments: { base: "main" } })).messages[0].role;

console.log(JSON.stringify(seen));
await client.close();
