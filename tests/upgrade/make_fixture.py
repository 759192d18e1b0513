"""Use a released yaoki as a person would, and save what it stores and prints as a fixture.

Run it with the Python that has that release installed, and name the folder to write:

    RELEASE/.venv/bin/python tests/upgrade/make_fixture.py tests/upgrade/release_2

A fixture is written once and never edited. It holds `project/`, `state/`, and `printed.json`:
the release's commands with their flags, and its JSON for each command that only reads.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SETTINGS = """\
timezone = "Asia/Tokyo"
notify = ["${ALERT_URL}"]
local_only = true
keep_runs_days = 36500

[defaults]
agent = "command"
limits = { poll_s = 0.2, nudge_s = 1 }

[jobs.build]
command = ["@PYTHON@", "agent.py", "build"]
prompt = "Build the site."
check = ["test", "-f", "agent.py"]
tags = ["site"]

[jobs.sync]
command = ["@PYTHON@", "agent.py", "sync"]
prompt = "Sync the photos."
limits = { model_s = 2 }

[jobs.deploy]
command = ["@PYTHON@", "agent.py", "deploy"]
prompt = "Deploy the site."
lock = "production"

[jobs.backup]
command = ["@PYTHON@", "agent.py", "backup"]
prompt = "Back up the database."
"""
AGENT = '''\
"""A command agent with one fixed story for each job."""

import json
import os
import sys
import time
from pathlib import Path

import yaoki

STATE_DIR = Path(os.environ["STATE_DIR"])


def emit(**event):
    with (STATE_DIR / "events.jsonl").open("a") as events:
        events.write(json.dumps(event) + "\\n")


def call(command, output="done", code=0):
    call_id = str(time.monotonic_ns())
    yaoki.beat("tool_call", last_tool="sh", context_tokens=1200)
    emit(type="tool_start", id=call_id, tool="sh", args={"command": command})
    emit(type="tool_end", id=call_id, ok=code == 0, exit_code=code, output=output)
    yaoki.beat("planning")


job = sys.argv[1]
if job == "build":
    call("python build.py", "ModuleNotFoundError: No module named 'jinja2'", 1)
    call("pip install jinja2", "Successfully installed jinja2-3.1.6")
    call("python build.py", "Built 12 pages")
if job == "sync":
    call("ls photos", "a.jpg")
    while not (STATE_DIR / "nudge.json").exists():
        time.sleep(0.05)
    (STATE_DIR / "nudge.json").unlink()
    call("rsync -a photos nas:", "sent 1 file")
    with Path("failures.jsonl").open("a") as ledger:
        print(json.dumps({"ts": time.strftime("%F"), "error": "written by an agent"}), file=ledger)
if job == "deploy" and not Path("mended").exists():
    call("./upload.sh", "Error: bucket site-prod does not exist", 1)
    sys.exit(1)
if job == "backup":
    call("pg_dump shop", "pg_dump: error: server version mismatch", 1)
    time.sleep(600)
emit(type="end", ok=True, text="Done.")
'''
HAND_TYPED = """\
{"ts":"2025-05-03T01:12","task":"backup","tool":"rsync","error":"No space left on device",\
"fix":"prune old snapshots first","tags":["disk"]}
{"ts":"2025/6/9","error":"No space left on device","Fix":"empty the trash","tags":"disk, nas"}

{"ts":"@TODAY@","task":"経理","error":"接続がタイムアウトしました","fix":"VPN をつなぐ","by":"me"}
{"ts":"@TODAY@","error":"a line that was never finished
"""
READING = [
    ["lessons"],
    ["review"],
    ["report"],
    ["collapse", "--dry-run"],
    ["recall", "--error", "ModuleNotFoundError: No module named 'jinja2'"],
    ["recall", "--error", "No space left on device"],
    ["recall", "--error", "接続がタイムアウトしました"],
    ["recall", "--error", "port 8080 is already in use"],
    ["status", "--limits"],
    ["digest"],
    ["doctor"],
    ["init"],
    *(["show", job] for job in ("build", "sync", "deploy", "backup")),
    *(["replay", job] for job in ("build", "sync", "deploy", "backup")),
]
YAOKI = [sys.executable, "-P", "-m", "yaoki"]


class AcceptAlerts(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()


def yaoki(*words):
    return subprocess.run([*YAOKI, *words], stdout=subprocess.PIPE, text=True).stdout


def yaoki_json(*words):
    return [json.loads(line) for line in yaoki(*words, "--json").splitlines()]


def keep_a_ledger():
    yaoki("init")
    typed = HAND_TYPED.replace("@TODAY@", time.strftime("%F"))
    Path("failures.jsonl").write_text(typed, encoding="utf-8")
    for error, fix, (command, *more) in [
        ("certificate has expired", "run certbot renew", ["pin"]),
        ("port 8080 is already in use", "reboot", ["correct", "stop the preview server"]),
        ("npm WARN deprecated inflight", "ignore it", ["forget"]),
        ("login refused for the staging user", "ask for access", ["forget", "--purge"]),
    ]:
        (record,) = yaoki_json("add", error, fix, "--task", "deploy", "--tags", "site,ops")
        yaoki(command, record["id"], *more)


@contextmanager
def yaoki_up():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with subprocess.Popen([*YAOKI, "up", "--port", port], stdout=subprocess.PIPE, text=True) as up:
        try:
            next(line for line in up.stdout if "worker is running" in line)
            yield
        finally:
            up.send_signal(signal.SIGINT)
            up.communicate()


def run_the_jobs(state):
    deployments = Path("prefect.yaml")  # with the digest's entry switched on
    deployments.write_text(re.sub(r"(?m)^  # (?=- name|  )", "  ", deployments.read_text()))
    with yaoki_up():
        for job in [*["build"] * 6, "sync", "deploy", "deploy"]:  # the second alert is held back
            yaoki("run", job)
        for name in ("monthly/site", "digest/site"):
            subprocess.run([sys.executable, "-m", "prefect", "deployment", "run", name, "--watch"])
    with subprocess.Popen([*YAOKI, "run", "backup"], start_new_session=True) as run:
        while not any("mismatch" in path.read_text() for path in state.glob("runs/*/trace.jsonl")):
            time.sleep(0.2)
        os.killpg(run.pid, signal.SIGKILL)


def commands_and_flags():
    os.environ["COLUMNS"] = "300"
    flag_column = re.compile(r"(?m)^│[ *]+(?:[A-Z]+ )?((?:-[\w-]+ )+)")
    commands = re.findall(r"(?m)^│ ([a-z]+) ", yaoki("--help"))
    return {name: "".join(flag_column.findall(yaoki(name, "--help"))).split() for name in commands}


def main(fixture):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        project = scratch / "site"
        project.mkdir()
        os.chdir(project)
        alerts = HTTPServer(("127.0.0.1", 0), AcceptAlerts)
        threading.Thread(target=alerts.serve_forever, daemon=True).start()
        os.environ.clear()
        os.environ.update(
            PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin",
            HOME=str(scratch),
            YAOKI_HOME=str(scratch / "yaoki"),
            ALERT_URL=f"json://127.0.0.1:{alerts.server_port}",
            PREFECT_SERVER_ANALYTICS_ENABLED="false",
            DO_NOT_TRACK="1",
            PYTHONDONTWRITEBYTECODE="1",
        )
        Path("yaoki.toml").write_text(SETTINGS.replace("@PYTHON@", sys.executable))
        Path("agent.py").write_text(AGENT)
        keep_a_ledger()
        (state,) = (scratch / "yaoki" / "projects").iterdir()
        run_the_jobs(state)

        shutil.copytree(project, fixture / "project")
        shutil.copytree(state, fixture / "state")
        printed = {
            "flags": commands_and_flags(),
            "json": [{"command": words, "lines": yaoki_json(*words)} for words in READING],
        }
        (fixture / "printed.json").write_text(json.dumps(printed, ensure_ascii=False, indent=1))

    names = {state: "@STATE@", project: "@PROJECT@", scratch: "@HOME@", sys.executable: "@PYTHON@"}
    for path in filter(Path.is_file, fixture.rglob("*")):
        content = path.read_bytes()
        for real, placeholder in names.items():
            content = content.replace(os.fsencode(real), placeholder.encode())
        path.write_bytes(re.sub(rb"'/\S+prefect'", b"'@WORKER@'", content))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
