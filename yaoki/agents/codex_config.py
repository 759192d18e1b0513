"""A job's settings as overrides for one Codex process. The user's config.toml is only read."""

import hashlib
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path

from yaoki.config.settings import Job, McpServer
from yaoki.traces.readers.node import Node

_HOOK_KEY = "/<session-flags>/config.toml:post_tool_use:0:0"


class CodexConfig:
    def __init__(self, home: Path, job_env: Mapping[str, str]) -> None:
        self.arguments: list[str] = []
        self.env: dict[str, str] = {}
        self._home = home
        self._job_env = job_env

    def connect(self, *, idle_timeout_ms: int) -> None:
        """Codex itself reads neither OPENAI_BASE_URL nor OPENAI_API_KEY."""
        users = self._users_config()
        provider = users["model_provider"].text
        url, key = self._job_env.get("OPENAI_BASE_URL"), self._job_env.get("OPENAI_API_KEY")
        has_login = (self._home / "auth.json").exists() or users["cli_auth_credentials_store"]
        if provider in users["model_providers"]:
            self._set("model_providers", {provider: {"stream_idle_timeout_ms": idle_timeout_ms}})
        elif provider not in ("", "openai"):
            return
        elif url and key:
            own = {"name": "OPENAI_BASE_URL", "base_url": url, "env_key": "OPENAI_API_KEY"}
            self._set("model_providers.yaoki", {**own, "stream_idle_timeout_ms": idle_timeout_ms})
            self._set("model_provider", "yaoki")
        elif url:
            self._set("openai_base_url", url)
        elif key and not has_login:
            self.env["CODEX_API_KEY"] = self._job_env.get("CODEX_API_KEY") or key

    def permit(self, job: Job, *, read_only: list[str]) -> None:
        profile = {
            "extends": ":read-only" if job.permissions == "read" else ":workspace",
            "network": {"enabled": job.permissions == "shell" and not job.sandbox},
            "filesystem": {path: "read" for path in read_only if _can_be_guarded(path)},
        }
        self._set("approval_policy", "never")
        self._set("permissions.yaoki", profile)
        self._set("default_permissions", "yaoki")

    def add_hook(self, hook: Mapping[str, object]) -> None:
        """Codex runs a hook only if its hash is trusted. This trusts that one, for this process."""
        identity = {"event_name": "post_tool_use", "hooks": [{**hook, "async": False}]}
        canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = hashlib.sha256(canonical.encode()).hexdigest()
        self._set("hooks.PostToolUse", [{"hooks": [hook]}])
        self._set("hooks.state", {_HOOK_KEY: {"trusted_hash": f"sha256:{digest}"}})

    def add_mcp_server(self, name: str, server: McpServer, *, timeout_ms: int) -> None:
        """Values go by the environment if they can: an argument shows to anyone who runs `ps`."""
        table: dict[str, object]
        if server.url:
            names = {
                header: f"YAOKI_MCP_{len(self.env) + n}" for n, header in enumerate(server.headers)
            }
            self.env |= {names[header]: value for header, value in server.headers.items()}
            table = {"url": server.url, "env_http_headers": names}
        else:
            taken = {**self._job_env, **self.env}
            clashes = {key: v for key, v in server.env.items() if taken.get(key, v) != v}
            passed = {key: v for key, v in server.env.items() if key not in clashes}
            self.env |= passed
            table = {"command": server.command, "args": server.args}
            table |= {"env_vars": list(passed), "env": clashes}
        table |= {"tool_timeout_sec": timeout_ms // 1000, "default_tools_approval_mode": "approve"}
        table["required"] = True  # or a slow server is left out of the turn, with only a warning
        self._set(f"mcp_servers.{name}", table)

    def _set(self, key: str, value: object) -> None:
        self.arguments += ["-c", f"{key}={_toml(value)}"]

    def _users_config(self) -> Node:
        try:
            return Node(tomllib.loads((self._home / "config.toml").read_text("utf-8-sig")))
        except (OSError, ValueError):  # Codex reports a broken file better than yaoki could
            return Node()


def _can_be_guarded(path: str) -> bool:
    """The sandbox would create a missing file, and Codex refuses what looks like a pattern."""
    return Path(path).exists() and set(path).isdisjoint("[]*?")


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{_toml(key)}={_toml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
