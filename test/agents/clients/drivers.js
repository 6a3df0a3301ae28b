// How to run each client without a terminal, against a model at `url`, with `coppice mcp` as a server.
const SERVER = { command: "coppice", args: ["mcp"] };

export const DRIVERS = {
  claude: {
    program: "@anthropic-ai/claude-code-linux-x64/claude",
    shell: (command) => ({ name: "Bash", input: { command } }),
    tool: (name, input) => ({ name: `mcp__coppice__${name}`, input }),
    args: (prompt) => [
      ...["--print", prompt, "--permission-mode=acceptEdits"],
      `--mcp-config=${JSON.stringify({ mcpServers: { coppice: SERVER } })}`,
      "--allowedTools=Bash,Agent,EnterWorktree,ExitWorktree,mcp__coppice",
    ],
    env: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    }),
    home: () => ({}),
  },
  codex: {
    program: ".bin/codex",
    shell: (cmd) => ({ name: "exec_command", input: { cmd, login: false } }),
    tool: (name, input) => ({ namespace: "mcp__coppice", name, input }),
    args: (prompt) => ["exec", "--sandbox=workspace-write", "--dangerously-bypass-hook-trust", prompt],
    env: () => ({ SCRIPTED_KEY: "dummy" }),
    home: (url, project) => ({
      ".codex/config.toml": `
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics = { enabled = false }
        features = { plugins = false }
        sandbox_workspace_write = { exclude_slash_tmp = true }
        model_providers.scripted = { name = "scripted", base_url = "${url}/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }
        mcp_servers.coppice = { command = "coppice", args = ["mcp"], required = true }
        projects."${project}" = { trust_level = "trusted" }`,
    }),
  },
  gemini: {
    program: ".bin/gemini",
    shell: (command) => ({ name: "run_shell_command", input: { command } }),
    tool: (name, input) => ({ name: `mcp_coppice_${name}`, input }),
    args: (prompt) => ["--prompt", prompt, "--model=gemini-2.5-flash", "--approval-mode=yolo"],
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "dummy", GEMINI_CLI_TRUST_WORKSPACE: "true" }),
    home: () => ({
      ".gemini/settings.json": JSON.stringify({
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        mcpServers: { coppice: SERVER },
        privacy: { usageStatisticsEnabled: false },
        security: { auth: { selectedType: "gemini-api-key" } },
        tools: { useRipgrep: false },
      }),
    }),
  },
  opencode: {
    program: "opencode-linux-x64/bin/opencode",
    shell: (command) => ({ name: "bash", input: { command, description: "edit" } }),
    tool: (name, input) => ({ name: `coppice_${name}`, input }),
    args: (prompt) => ["run", ...prompt.split(" ")],
    env: (url) => ({
      ...Object.fromEntries(
        ["AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH"].map((name) => [
          `OPENCODE_DISABLE_${name}`,
          "1",
        ]),
      ),
      npm_config_registry: `${url}/npm/`,
    }),
    home: (url) => ({
      ".config/opencode/opencode.json": JSON.stringify({
        mcp: { coppice: { type: "local", command: [SERVER.command, ...SERVER.args] } },
        model: "scripted/model",
        provider: {
          scripted: {
            npm: "@ai-sdk/openai-compatible",
            models: { model: {} },
            options: { apiKey: "dummy", baseURL: `${url}/v1` },
          },
        },
        share: "disabled",
      }),
    }),
  },
};
