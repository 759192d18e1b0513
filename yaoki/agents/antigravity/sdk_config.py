"""A job's settings, in the SDK's terms."""

import os
from pathlib import Path

from google.antigravity import LocalAgentConfig, types
from google.antigravity.hooks import hooks, policy

from yaoki.agents.antigravity.turn import Turn
from yaoki.config.settings import Job, McpServer

Tool = types.BuiltinTools

_LONGEST_SILENT_WAIT_S = 30  # an error that names a longer wait is not retried
_DISABLED = {
    "shell": None,
    "edit": [Tool.RUN_COMMAND],
    "read": [Tool.RUN_COMMAND, Tool.CREATE_FILE, Tool.EDIT_FILE, Tool.GENERATE_IMAGE],
}


def sdk_config(turn: Turn, data_dir: Path, turn_hooks: list[hooks.Hook]) -> LocalAgentConfig:
    job = turn.job
    workspaces = [str(job.workspace)]
    return LocalAgentConfig(
        model=job.model,
        workspaces=workspaces,
        policies=[policy.workspace_only(workspaces), policy.allow_all()],
        capabilities=types.CapabilitiesConfig(
            disabled_tools=_DISABLED[job.permissions],
            run_command_config=_shell(job) if job.permissions == "shell" else None,
        ),
        mcp_servers=[_mcp_server(name, server) for name, server in job.mcp_servers.items()],
        hooks=turn_hooks,
        conversation_id=turn.session_id,
        session_continuation_mode=types.SessionContinuationMode.CREATE_OR_RESUME,
        save_dir=str(data_dir / "sessions"),
        app_data_dir=str(data_dir),
        retry_config=types.RetryConfig(api_retry=_brief_retries(job)),
    )


def refusal(call: types.ToolCall, job: Job, data_dir: Path) -> str | None:
    """Why a file tool may not make this call. The SDK's own rule would let it into /tmp."""
    if call.name not in Tool.file_tools() or not call.canonical_path:
        return None
    path = (job.workspace / call.canonical_path).resolve()
    if not (path.is_relative_to(job.workspace) or path.is_relative_to(data_dir)):
        return f"{path} is outside the workspace, {job.workspace}."
    ledgers = {os.environ.get("YAOKI_LEDGER"), os.environ.get("YAOKI_ARCHIVE")}
    if str(path) in ledgers and call.name != Tool.VIEW_FILE:
        return f"{path.name} is written only by yaoki and the user."
    return None


def _brief_retries(job: Job) -> types.ModelAPIRetryConfig:
    """Its back-off is silent and would pass for a hang, so yaoki does the real waiting.

    But yaoki cannot resume a sub-agent, and one bad answer should not be the end of it.
    """
    retries = 2 if job.limits.model_s >= 2 * _LONGEST_SILENT_WAIT_S else 0
    return types.ModelAPIRetryConfig(
        max_retries=retries, initial_sleep_duration_ms=1000, exponential_multiplier=3
    )


def _shell(job: Job) -> types.RunCommandConfig:
    # Later than the watchdog's limits, so that a hung command is the watchdog's to judge.
    longest = max(job.limits.busy_s, job.limits.tool_s, *job.limits.tools.values())
    return types.RunCommandConfig(timeout_seconds=longest + 60, enable_sandbox=job.sandbox)


def _mcp_server(name: str, server: McpServer) -> types.McpServerConfig:
    if server.command:
        return types.McpStdioServer(
            name=name, command=server.command, args=server.args, env=server.env
        )
    assert server.url
    return types.McpStreamableHttpServer(name=name, url=server.url, headers=server.headers)
