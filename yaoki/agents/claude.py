"""Claude Code, as `claude -p`."""

import json
import re
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from yaoki.agents.adapter import Launch
from yaoki.agents.installed import InstalledAgent
from yaoki.config.settings import Job, McpServer
from yaoki.traces.events import Alive, Event
from yaoki.traces.readers.claude_stream import ClaudeStream
from yaoki.traces.readers.node import Node
from yaoki.util.errors import InputError
from yaoki.util.files import write_atomically

_EVENT_FLAGS = ("--output-format", "stream-json", "--verbose", "--include-partial-messages")
_MODEL_TIMEOUTS = (
    "API_TIMEOUT_MS",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS",
    "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS",
)
_TOOL_TIMEOUTS = ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS")
_ALLOWED = {"read": [], "edit": [], "shell": ["Bash", "WebFetch", "WebSearch"]}
# Named outright, because the user's own settings may allow them.
_DENIED = {"read": ["Bash", "Edit", "Write", "NotebookEdit"], "edit": ["Bash"], "shell": []}


class Claude(InstalledAgent):
    name = "claude"
    package = "@anthropic-ai/claude-code"

    def __init__(self, job: Job, env: Mapping[str, str], state_dir: Path) -> None:
        super().__init__(job, env, state_dir)
        self.session_id = str(uuid.uuid4())
        self._stream = ClaudeStream(self._id_prefix)
        self._log: Path | None = None
        self._log_size = 0

    @classmethod
    def check_ready(cls, job: Job, env: Mapping[str, str]) -> None:
        super().check_ready(job, env)
        needed = ("bwrap", "socat") if job.sandbox and sys.platform == "linux" else ()
        if not all(shutil.which(program, path=env.get("PATH")) for program in needed):
            raise InputError(
                "Claude Code's sandbox needs bubblewrap and socat. "
                "Install them, or set sandbox = false."
            )

    def poll(self) -> Iterator[Event]:
        """Its standard output can go quiet while its session file still grows."""
        if self._came_up and not self._log:
            home = self.env.get("CLAUDE_CONFIG_DIR") or Path(self.env.get("HOME", ""), ".claude")
            self._log = next(Path(home).glob(f"projects/*/{self.session_id}.jsonl"), None)
        try:
            size = self._log.stat().st_size if self._log else 0
        except OSError:
            return
        if size > self._log_size:
            yield Alive(sign="log")
        self._log_size = size

    def _read(self, row: Node) -> Iterator[Event]:
        return self._stream.read(row)

    def _launch(self, *, resuming: bool) -> Launch:
        job = self.job
        argv = [*self._command(job, self.env), "-p", *_EVENT_FLAGS]
        argv += [f"--{'resume' if resuming else 'session-id'}={self.session_id}"]
        argv += ["--permission-mode", "dontAsk" if job.permissions == "read" else "acceptEdits"]
        argv += ["--settings", self._saved("claude-settings.json", self._settings())]
        if job.mcp_servers:
            servers = {name: _mcp_server(server) for name, server in job.mcp_servers.items()}
            argv += ["--mcp-config", self._saved("claude-mcp.json", {"mcpServers": servers})]
        if job.model:
            argv += [f"--model={job.model}"]
        timeouts = dict.fromkeys(_MODEL_TIMEOUTS, self._model_timeout_ms)
        timeouts |= dict.fromkeys(_TOOL_TIMEOUTS, self._tool_timeout_ms)
        return Launch(argv, {name: self.env.get(name, str(ms)) for name, ms in timeouts.items()})

    def _settings(self) -> dict[str, object]:
        job = self.job
        allow = [*_ALLOWED[job.permissions], *job.allow_tools]
        allow += [f"mcp__{name}" for name in job.mcp_servers]
        excepted = {rule.partition("(")[0] for rule in job.allow_tools}
        deny = [tool for tool in _DENIED[job.permissions] if tool not in excepted]
        deny += [f"Edit(/{_literal(path)})" for path in self._ledgers]
        settings: dict[str, object] = {
            "permissions": {"allow": allow, "deny": deny},
            "hooks": {"PostToolUseFailure": [{"hooks": [self._hint_hook]}]},
        }
        if job.sandbox:
            settings["sandbox"] = {
                "enabled": True,
                "failIfUnavailable": True,
                "allowUnsandboxedCommands": False,
                "autoAllowBashIfSandboxed": job.permissions == "shell",
            }
        return settings

    def _saved(self, name: str, content: Mapping[str, object]) -> str:
        """As a file, since an argument would show a server's token to anyone who runs `ps`."""
        path = self.state_dir / name
        path.touch(mode=0o600)
        write_atomically(path, json.dumps(content))
        return str(path)


def _mcp_server(server: McpServer) -> dict[str, object]:
    if server.url:
        return {"type": "http", "url": server.url, "headers": server.headers}
    return {"command": server.command, "args": server.args, "env": server.env}


def _literal(path: str) -> str:
    """A rule's path is a gitignore pattern."""
    return re.sub(r"[\[\]*?\\]", r"\\\g<0>", path)
