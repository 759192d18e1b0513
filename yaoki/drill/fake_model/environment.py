"""An environment in which every agent talks to the scripted model, and to nothing else."""

from pathlib import Path

DUMMY_KEY = "not-a-real-key-0123456789"

_CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"

[model_providers.scripted]
name = "Scripted model"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
supports_websockets = {websockets}

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
metrics_exporter = "none"

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false
"""


def scripted_environment(url: str, home: Path, *, websockets: bool = False) -> dict[str, str]:
    """Create `home` with Codex's settings in it, and return the variables to set."""
    for folder in (".codex", "tmp"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    config = _CODEX_CONFIG.format(url=url, websockets=str(websockets).lower())
    (home / ".codex" / "config.toml").write_text(config, encoding="utf-8")
    return {
        "HOME": str(home),
        "DO_NOT_TRACK": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "GEMINI_API_KEY": DUMMY_KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "ANTIGRAVITY_SENTRY_SAMPLE_RATE": "0",
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
        "OPENAI_API_KEY": DUMMY_KEY,
        "CODEX_HOME": str(home / ".codex"),
    }
