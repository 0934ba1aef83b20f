"""The user's own files that matter to the sandbox. docs/sandbox.md says how each kind is treated.

A path starts with `~` or with a variable, which the CLI's machine fills in.
"""

# Each CLI's folder, with the variables that move it, and the files in it that can hold a key.
_CLI_FOLDERS = {
    ("~/.claude", "$CLAUDE_CONFIG_DIR"): (
        *(".credentials.json", ".claude.json", "settings.json", "settings.local.json"),
        *("backups", "session-env"),
    ),
    ("~/.codebuddy", "$CODEBUDDY_CONFIG_DIR"): (
        *("settings.json", "settings.local.json", "models.json", "mcp.json", ".mcp.json"),
        ".credentials.json",
    ),
    ("~/.codex", "$CODEX_HOME"): (
        *("auth.json", ".credentials.json", ".env", "config.toml", "secrets", "shell_snapshots"),
    ),
    ("~/.copilot", "$COPILOT_HOME"): (
        *("config.json", "settings.json", "mcp-config.json", "providers.json"),
        *("mcp-oauth-config", "mcp-secrets"),
    ),
    ("~/.gemini", "$GEMINI_CLI_HOME/.gemini"): (
        *("oauth_creds.json", "gemini-credentials.json", "mcp-oauth-tokens.json", ".env"),
        *("a2a-oauth-tokens.json", "settings.json", "antigravity-cli/antigravity-oauth-token"),
    ),
    ("~/.grok", "$GROK_HOME"): ("auth.json", "config.toml", "mcp_credentials.json"),
    ("~/.kimi-code", "$KIMI_CODE_HOME"): ("config.toml", "credentials", "mcp.json", "server.token"),
    ("~/.config/opencode", "$XDG_CONFIG_HOME/opencode", "$OPENCODE_CONFIG_DIR"): (
        *("opencode.json", "opencode.jsonc", "config.json"),
    ),
    ("~/.local/share/opencode", "$XDG_DATA_HOME/opencode"): (
        *("auth.json", "mcp-auth.json", "opencode.db", "opencode.db-wal"),
    ),
    ("~/.qwen", "$QWEN_HOME"): (
        *("oauth_creds.json", "mcp-oauth-tokens.json", "mcp-oauth-tokens-v2.json", ".env"),
        *("settings.json", "settings.json.orig", "extension-secrets-v1.json", "channels"),
    ),
}

HIDDEN = (
    *(
        f"{root}/{name}"
        for roots, names in _CLI_FOLDERS.items()
        for root in roots
        for name in names
    ),
    *("~/.claude.json", "~/.claude.json.backup", "~/.codebuddy.json", "$OPENCODE_CONFIG"),
    "$COPILOT_PROVIDERS_CONFIG",
    *("~/.local/share/CodeBuddyExtension", "~/Library/Application Support/CodeBuddyExtension"),
    *("~/.ssh", "~/.gnupg", "$GNUPGHOME", "~/.password-store", "~/.local/share/keyrings"),
    *("~/Library/Keychains", "~/.netrc", "~/.pgpass", "~/.vault-token", "~/.env"),
    *("~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "~/.azure", "~/.oci", "~/.kube", "$KUBECONFIG"),
    *("~/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS"),
    *("~/.docker/config.json", "~/.terraform.d/credentials.tfrc.json"),
    *("~/.git-credentials", "~/.config/git/credentials", "~/.config/gh", "$GH_CONFIG_DIR"),
    *("$XDG_CONFIG_HOME/git/credentials", "$XDG_CONFIG_HOME/gh", "$XDG_CONFIG_HOME/glab-cli"),
    *("~/.config/glab-cli", "~/.config/github-copilot", "~/.cache/huggingface/token"),
    *("~/.npmrc", "~/.pypirc", "~/.cargo/credentials.toml", "~/.gem/credentials"),
    # A browser's history and storage hold the dashboard's token.
    *(
        f"{root}/{name}"
        for root in ("~/.config", "$XDG_CONFIG_HOME")
        for name in ("google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "mozilla")
    ),
    *("~/.mozilla", "~/snap/firefox", "~/snap/chromium", "~/.var/app/org.mozilla.firefox"),
    *("~/.var/app/com.google.Chrome", "~/.var/app/org.chromium.Chromium"),
    *(
        f"~/Library/Application Support/{name}"
        for name in ("Google/Chrome", "Chromium", "BraveSoftware", "Microsoft Edge", "Firefox")
    ),
    *("~/Library/Safari", "~/Library/Containers/com.apple.Safari"),
)
"""A sandboxed command can neither read nor change these."""

PROTECTED = (
    *(root for roots in _CLI_FOLDERS for root in roots),
    *("~/.agents", "~/.opencode", "~/.cache/opencode", "~/.local/share/claude"),
    *("~/.cache/copilot", "$XDG_CACHE_HOME/copilot", "~/Library/Caches/copilot"),
    *("$COPILOT_CACHE_HOME", "$COPILOT_PKG_CACHE_HOME"),
    *("~/.profile", "~/.bashrc", "~/.bash_profile", "~/.bash_login", "~/.bash_logout"),
    *("~/.bash_aliases", "~/.zshenv", "~/.zshrc", "~/.zprofile", "~/.zlogin", "~/.zlogout"),
    *("$ZDOTDIR/.zshenv", "$ZDOTDIR/.zshrc", "$ZDOTDIR/.zprofile", "$BASH_ENV", "~/.config/fish"),
    *("~/.gitconfig", "~/.config/git", "$XDG_CONFIG_HOME/git", "$GIT_CONFIG_GLOBAL"),
    *("~/.tmux.conf", "~/.config/tmux", "~/.config/autostart", "~/.config/systemd"),
    "~/Library/LaunchAgents",
    *("~/.local/share/agentnave/plugin", "$XDG_DATA_HOME/agentnave/plugin"),
    *("~/.local/share/uv/tools/agentnave", "$XDG_DATA_HOME/uv/tools/agentnave"),
)
"""Programs run what these say, so no level below `full` changes them unasked."""

CACHES = (
    ("UV_CACHE_DIR", "$UV_CACHE_DIR", "$XDG_CACHE_HOME/uv", "~/.cache/uv"),
    ("XDG_CACHE_HOME", "$XDG_CACHE_HOME", "~/.cache"),
    ("PIP_CACHE_DIR", "$PIP_CACHE_DIR", "$XDG_CACHE_HOME/pip", "~/.cache/pip"),
    ("npm_config_cache", "$npm_config_cache", "$NPM_CONFIG_CACHE", "~/.npm"),
    ("GOCACHE", "$GOCACHE", "$XDG_CACHE_HOME/go-build", "~/.cache/go-build"),
    ("CCACHE_DIR", "$CCACHE_DIR", "$XDG_CACHE_HOME/ccache", "~/.cache/ccache"),
    # To move one of these would lose the packages that are installed in it.
    ("", "$CARGO_HOME", "~/.cargo"),
    ("", "$GOMODCACHE", "~/go/pkg/mod"),
    ("", "$GRADLE_USER_HOME", "~/.gradle"),
    ("", "~/.m2/repository"),
    ("", "~/.bun/install/cache"),
    ("", "$XDG_DATA_HOME/pnpm/store", "~/.local/share/pnpm/store"),
)
"""For each cache: the variable that can move it, and then where it is, by the first that is set."""
