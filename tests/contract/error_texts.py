"""Error texts that the CLIs and their providers really give, and what each one means.

A source is a GitHub issue, a recorded fixture of ours, or a program's own strings. "Public reports"
marks a text that several public repositories quote alike. Some texts are shortened, and ids are
replaced. A text with the source `MADE_UP` was written for this table, in the shape of a real one.
"""

from typing import NamedTuple

MADE_UP = "made up"
REPORTS = "public reports"


class Row(NamedTuple):
    source: str
    text: str
    reason: str
    status: int | None = None
    delay: float | None = None
    resets_at: float | None = None
    hint: str | None = None
    """Words in the hint that replaces the usual one."""


QUOTA, RATE, SIGN_IN = "quota_exhausted", "rate_limited", "not_signed_in"
OUTAGE, LIMIT, MISMATCH = "provider_unavailable", "limit_reached", "cli_mismatch"
MODEL, SESSION, UNKNOWN = "model_not_found", "session_not_found", "unknown"
ACCOUNT, OTHER = "refuses this account", "not from the provider"
GOOGLE = "You exceeded your current quota, please check your plan and billing details. "

CLAUDE = [
    Row(MADE_UP, "API Error: 400 Invalid argument: 'max_tokens' is too big", UNKNOWN),
    Row(MADE_UP, "400 Unrecognized argument supplied: reasoning_effort", UNKNOWN, 400),
    Row(
        REPORTS,
        "The response was filtered due to the prompt triggering Azure OpenAI's content management "
        "policy. Please modify your prompt and retry.",
        "refused",
        400,
    ),
    Row(
        REPORTS,
        "API Error: Server is temporarily limiting requests (not your usage limit)",
        RATE,
        429,
    ),
    Row("anthropics/claude-code#37270", "API Error: Rate limit reached", RATE),
    Row(
        "anthropics/claude-code#54698",
        "This request would exceed your account's rate limit. Please try again later.",
        RATE,
        429,
    ),
    Row(
        "anthropics/claude-code#54698",
        "You've hit your limit · resets 1:30am (Asia/Dhaka)",
        QUOTA,
        429,
    ),
    Row(
        "anthropics/claude-code#2490",
        "Claude AI usage limit reached|1750708800",
        QUOTA,
        resets_at=1750708800,
    ),
    Row(
        "anthropics/claude-code#45033",
        "You're out of extra usage. Add more at claude.ai/settings/usage and keep going.",
        QUOTA,
        400,
    ),
    Row("Claude Code 2.1.358", "out of usage credits", QUOTA, 429),
    Row(
        "anthropics/claude-code#54566",
        "Your credit balance is too low to access the Anthropic API.",
        QUOTA,
        400,
    ),
    Row("Claude Code 2.1.358", "belongs to a disabled organization", SIGN_IN, 400, hint=ACCOUNT),
    Row("Claude Code 2.1.358", "oauth_org_not_allowed", SIGN_IN, hint=ACCOUNT),
    Row("Claude Code 2.1.358", "account_on_hold", SIGN_IN, hint=ACCOUNT),
    Row("Claude Code 2.1.358", "cloud_credential_error", SIGN_IN, hint="cloud credentials"),
    Row("claude/signed_out", "Not logged in · Please run /login", SIGN_IN),
    Row("claude/matrix_401", "Failed to authenticate. API Error: 401 scripted error 401", SIGN_IN),
    Row("claude/matrix_429", "API Error: Request rejected (429) · scripted error 429", RATE),
    Row(
        "claude/unknown_model",
        "There's an issue with the selected model (no-such-model). It may not exist or you "
        "may not have access to it.",
        MODEL,
    ),
]
CODEX = [
    Row(
        "openai/codex#3124",
        "You've hit your usage limit. Upgrade to Pro (https://openai.com/chatgpt/pricing) or "
        "try again in 2 days 17 hours 14 minutes.",
        QUOTA,
        delay=234_840,
    ),
    Row(
        "openai/codex#3899",
        "You've hit your usage limit. Upgrade to Pro or try again in 5 days 22 hours 11\nminutes.",
        QUOTA,
        delay=511_860,
    ),
    Row(
        "openai/codex#26668",
        "You've hit your usage limit. Upgrade to Plus to continue using Codex, or try again "
        "at Jul 5th, 2026 8:19 PM.",
        QUOTA,
    ),
    Row(
        "openai/codex#10055",
        "Stream disconnected before completion: Rate limit reached for organization org-x on "
        "tokens per min (TPM): Limit 250000, Used 250000, Requested 58487.\n    Please try "
        "again in 14.036s.",
        RATE,
        delay=14.036,
    ),
    Row("Codex 0.177.3", "stream disconnected before completion", OUTAGE),
    Row("Codex 0.177.3", "request timed out", OUTAGE),
    Row(
        REPORTS,
        "The 'gpt-5.5' model requires a newer version of Codex. Please upgrade to the latest "
        "app or CLI and try again.",
        MISMATCH,
        400,
    ),
    Row(
        REPORTS,
        "The 'gpt-6.2-sol' model is not supported when using Codex with a ChatGPT account.",
        MODEL,
        400,
    ),
    Row(
        "openai/codex#6498",
        "Your access token could not be refreshed because your refresh token was already "
        "used. Please log out and sign in again.",
        SIGN_IN,
    ),
    Row(
        "zhishile/codex-auth-helper#24",
        "Failed to refresh token: 400 Bad Request: Invalid 'refresh_token': empty string.",
        SIGN_IN,
    ),
    Row("codex/matrix_429", "exceeded retry limit, last status: 429 Too Many Requests", RATE),
    Row("codex/unknown_session", "no rollout found for thread id 0a1b2c3d", SESSION),
    Row(
        "codex/signed_out",
        "Model metadata for `mock` not found. Defaulting to fallback metadata",
        UNKNOWN,
    ),
]
GEMINI = [
    Row(
        REPORTS,
        "IneligibleTierError: This client is no longer supported for Gemini Code Assist for "
        "individuals.",
        SIGN_IN,
        hint="API key",
    ),
    Row(REPORTS, "Request contains an invalid argument.", UNKNOWN, 400),
    Row(
        "google-gemini/gemini-cli#13006",
        "The input token count (1054016) exceeds the maximum number of tokens allowed (1048576).",
        LIMIT,
        400,
    ),
    Row(
        "google-gemini/gemini-cli-action#36",
        GOOGLE + '"quotaId": "GenerateContentInputTokensPerModelPerMinute-FreeTier"',
        RATE,
        429,
    ),
    Row(
        "google-gemini/gemini-cli#6962",
        GOOGLE + '"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"',
        QUOTA,
        429,
    ),
    Row(
        "continuedev/continue#10062",
        GOOGLE + "\n* Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, "
        "model: gemini-2.5-pro\nPlease retry in 20.04466179s.",
        QUOTA,
        429,
    ),
    Row(
        MADE_UP,
        GOOGLE + "\n* Quota exceeded for metric: generate_content_free_tier_requests, limit: "
        "5\nPlease retry in 20.5s.",
        RATE,
        429,
        20.5,
    ),
    Row(
        "google-gemini/gemini-cli#22107",
        "You have exhausted your capacity on this model. Your quota will reset after 5s.. "
        "Retrying after 6173ms...",
        RATE,
        delay=5,
    ),
    Row(
        "google-gemini/gemini-cli#22107",
        "You have exhausted your capacity on this model. Your quota will reset after 0s.",
        RATE,
        delay=0,
    ),
    Row(
        "google-gemini/gemini-cli#13004",
        "You have exhausted your capacity on this model. Your quota will reset after 8h44m7s.",
        QUOTA,
        429,
        31_447,
    ),
    Row(
        "google-gemini/gemini-cli#13305",
        "quota exceeded for quota metric Provisioned requests and Limit Provisioned requests "
        "per minute",
        RATE,
    ),
    Row("google-gemini/gemini-cli#1905", "Resource has been exhausted (e.g. check quota).", RATE),
    Row(
        "google-gemini/gemini-cli#23980",
        "No capacity available for model gemini-3-flash-preview on the server",
        OUTAGE,
    ),
    Row("gemini/signed_out", "Gemini API key is missing or not configured.", SIGN_IN),
    Row("gemini/unknown_session", "Invalid session identifier", SESSION),
]
GROK = [
    Row(
        "Anantys-oss/koan#2412",
        "API error (status 403 Forbidden): permission-denied: Your team x has either used "
        "all available credits or reached its monthly spending limit.\n\nRequest URL: "
        "https://cli-chat-proxy.grok.com/v1/responses",
        QUOTA,
        403,
    ),
    Row(
        "continuedev/continue#10373",
        '429 "Your team x has either used all available credits or reached its monthly '
        'spending limit."',
        QUOTA,
        429,
    ),
    Row("luxus/pi-xai#10", "You have run out of credits or need a Grok subscription.", QUOTA, 403),
    Row(
        "cline/cline#4826",
        "Too many tokens for team x and model grok-4-0709. Your team's rate limit is — "
        "Tokens per Minute (actual/limit): 65605/16000.",
        RATE,
    ),
    Row(
        "cline/cline#3120",
        "This model's maximum prompt length is 131072 but the request contains 136973 tokens.",
        LIMIT,
        400,
    ),
    Row("grok/signed_out", "Authentication required: no auth method id provided", SIGN_IN),
]
OPENCODE = [
    Row(
        "anomalyco/opencode#35142",
        "Error from provider (DeepSeek): Insufficient Balance",
        QUOTA,
        402,
    ),
    Row("anomalyco/opencode#10718", "api_error: insufficient balance (1008)", QUOTA, 500),
    Row(
        "anomalyco/opencode#12346",
        GOOGLE + "For more information on this error, read the docs",
        QUOTA,
        429,
    ),
    Row(REPORTS, "Free usage exceeded, subscribe to Go", QUOTA, 429),
    Row("openai/codex#10617", "Error: Token refresh failed: 401", SIGN_IN),
    Row("opencode/unknown_model", "Invalid params: model not found: mock/no-such-model", MODEL),
    Row(MADE_UP, "Too Many Requests, retry-after: 1382400", QUOTA, 429, 1_382_400),
    Row(MADE_UP, 'Too Many Requests {"retry-after-ms":"1500"}', RATE, 429, 1.5),
]
CODEBUDDY = [
    Row(
        REPORTS,
        "429 您的使用量已超出频率限制\uff0c将在 2026-11-09 00:02:50 UTC+8 "
        "重置\uff0c您也可以切换其他模型继续使用。",
        QUOTA,
        resets_at=1_794_153_770,
    ),
    Row(
        "codebuddy/signed_out",
        "Authentication required. Please use /login command to sign in to your account",
        SIGN_IN,
    ),
    Row("codebuddy/matrix_429", "429 scripted error 429 (a3733d74/c7805e24)", RATE),
    Row("codebuddy/unknown_session", "No conversation found with session ID: 0a1b2c3d", SESSION),
]
ANTIGRAVITY = [
    Row(
        "google-antigravity/antigravity-cli#789",
        "Individual quota reached. Please upgrade your subscription to increase your "
        "limits.\nResets in 143h57m55s.",
        QUOTA,
        delay=518_275,
    ),
    Row(
        "decolua/9router#1400",
        '"status": "RESOURCE_EXHAUSTED", "retryDelay": "256527.791609974s"',
        QUOTA,
        429,
        256_527.791609974,
    ),
    Row(
        "google-antigravity/antigravity-cli#297",
        "Account ineligible: Antigravity is not currently available in your location",
        SIGN_IN,
        hint=ACCOUNT,
    ),
    Row(REPORTS, "PERMISSION_DENIED: Verify your account to continue.", SIGN_IN, 403, hint=ACCOUNT),
    Row(REPORTS, "Please sign in to view available models", SIGN_IN),
    Row(REPORTS, "UNAUTHENTICATED (code 401)", SIGN_IN),
    Row(REPORTS, "flags provided but not defined", MISMATCH),
    Row("Go's net package", "no such host", OUTAGE),
    Row("Go's net/http package", "timeout awaiting response headers", OUTAGE),
]
OTHER_PARTIES = [
    Row(
        "t8y2/dbx#1690",
        "thread/start failed: error creating thread: Fatal error: Failed to initialize "
        "session: required MCP servers failed to initialize: dbx: handshaking with MCP "
        "server failed: connection closed: initialize response",
        UNKNOWN,
        hint=OTHER,
    ),
    Row(
        MADE_UP,
        "required MCP servers failed to initialize: docs: HTTP 401 Unauthorized",
        UNKNOWN,
        hint=OTHER,
    ),
    Row(
        MADE_UP,
        "MCP client for `docs` failed to start: MCP startup failed:\nconnection refused\n  "
        "retry-after: 30",
        UNKNOWN,
        hint=OTHER,
    ),
    Row(MADE_UP, "MCP error -32601: Method not found", UNKNOWN, hint=OTHER),
    Row(
        MADE_UP,
        "UserPromptSubmit operation blocked by hook:\n[./check]: rate limit reached",
        UNKNOWN,
        hint=OTHER,
    ),
    Row(MADE_UP, "SessionStart hook error: gh: not logged in", UNKNOWN, hint=OTHER),
    Row(
        MADE_UP,
        "remote: Unauthorized\nfatal: Authentication failed for 'https://git.invalid/'",
        UNKNOWN,
        hint=OTHER,
    ),
    Row(MADE_UP, "API Error: 407 Proxy Authentication Required", UNKNOWN, 407, hint=OTHER),
    Row(MADE_UP, "tunneling socket could not be established, statusCode=503", UNKNOWN, hint=OTHER),
    # The provider's own error still counts beside one of theirs.
    Row(MADE_UP, "MCP server docs failed: 401 Unauthorized\nAPI Error: 529 Overloaded", OUTAGE),
    Row(MADE_UP, "Prompt is too long. Turn off an MCP server to make room.", LIMIT),
    Row(MADE_UP, "error: unknown option '--strict-mcp-config'", MISMATCH),
]
VIBE = [
    Row("vibe 3.0.2", "Rate limit exceeded for local (model: m1).", RATE),
    Row("vibe 3.0.2", "Context too long for local (model: m1). Use /rewind to undo", LIMIT),
    Row("vibe 3.0.2", "The model declined to respond for local (model: m1). Try", "refused"),
]
COPILOT = [
    Row(
        "copilot 1.0.102",
        "Request exceeds the model's prompt budget after reserving output (508702 tokens; limit "
        "128000). Reduce context or compact before continuing.",
        LIMIT,
    ),
]
NEAR_MISSES = [
    Row(MADE_UP, "could not open the file: Invalid argument (os error 22)", UNKNOWN),
    Row(MADE_UP, "could not open https://example.invalid/login", UNKNOWN),
    Row(MADE_UP, "thread/start failed: model m not found", MODEL),
    Row(MADE_UP, "stream disconnected before completion: status 402", QUOTA),
    Row(MADE_UP, "You've hit your rate limit; retry in 3 more attempts", RATE),
]
ROWS = [
    *CLAUDE,
    *CODEX,
    *COPILOT,
    *GEMINI,
    *GROK,
    *OPENCODE,
    *CODEBUDDY,
    *ANTIGRAVITY,
    *VIBE,
    *OTHER_PARTIES,
    *NEAR_MISSES,
]
