"""Classify a tool call: what it reads, edits, installs, tests or runs."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import dropwhile

from yaoki.calls.shell import Command, base_name, parse, word_set
from yaoki.traces.events import ToolStart, describe_call

_CALL_CHARS = 40_000
_COMMAND_KEYS = ("command", "cmd", "CommandLine", "keystrokes")
_TIME_KEYS = ("timeout", "timeout_ms")
_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|exec|command|^(?:sh|run)$")
_PATH_KEY = re.compile(r"(?i)(?:file|absolute|target|notebook|dir|directory)?_?(?:path|file|name)")
_FOLDER_KEY = re.compile(r"(?i)cwd|workdir|dir_path|directory")
OLD_TEXT_KEY = re.compile(r"(?i)old_?(?:str|string|content|text)|TargetContent")
NEW_TEXT_KEY = re.compile(
    r"(?i)new_?(?:str|string|text)|(?!old|target)\w*content|file_text|edits|patch|input"
)
_CHATTER_KEY = re.compile(r"(?i)description|instruction|tool(?:Action|Summary)|justification")
_PATCH = "*** Begin Patch"
_PATCHED = re.compile(r"\*\*\* (?:Update|Add) File: ([^\n\\]+)")
_AFTER_PATCH = re.compile(r"(?s)\n\*\*\* End Patch\n\w+\n(?!.*\*\*\* Begin Patch)(.*)")
_LISTED_PATH = re.compile(r'"path": "([^"]+)"')
_UNSANDBOXED = {
    "dangerouslyDisableSandbox": True,
    "with_escalated_permissions": True,
    "sandbox_permissions": "require_escalated",
}
_EDIT_TOOL = re.compile(
    r"(?i)edit|replace|patch|file_change|^write$|(?:write|create)_?(?:to_)?file"
)
_LOOK_TOOL = re.compile(r"(?i)^(?:read|view|list|ls$|find|glob|grep|search)")
_IDLE_TOOL = re.compile(
    r"(?i)todo|plan|output|status|wait|stdin|complete|finish|search|fetch|think"
)

_LOOKS = word_set(
    """[ [[ awk basename cat cmp column command cut date df diff dirname done du echo egrep
    esac exit false fi file find for free git-blame git-branch git-diff git-grep git-log
    git-ls-files git-reflog git-rev-parse git-show git-status grep head hexdump id jq less
    ls lsof md5sum more netstat nl nproc od pgrep pip-freeze pip-index pip-list pip-show
    printenv printf ps pwd read readlink realpath rg sed set sha256sum sort ss stat strings
    tail tee test tr tree true type uname uniq wc whereis which whoami xxd clear conda-env
    conda-info conda-list conda-search apt-cache docker-ps docker-logs npm-ls npm-view
    apt-list apt-search :"""
)
_PAGERS = word_set("head tail grep less cat")
_SETUPS = word_set("cd pushd export unset source . conda-activate nvm-use ulimit")
_INSTALLERS = word_set(
    """pip pipx uv poetry conda mamba micromamba apt apt-get apk dnf yum brew npm pnpm yarn
    cargo gem bundle go opam composer"""
)
_INSTALL_VERBS = word_set("install reinstall add i ci sync get upgrade")
_TEST_RUNNER = re.compile(r"(?:py\.?test|unittest|tox|nox|jest|vitest|mocha|rspec|ctest|phpunit)")
_TEST_NAME = re.compile(
    r"(?i)(?:^|[/_.-])(?:(?:run)?tests?|spec|repro\w*|verify|debug)(?:[/_.:-]|$)"
)
_INTERPRETER = re.compile(r"python|node|ruby|perl|Rscript|R|php|bash|sh")
_VERSIONED = re.compile(r"^(python|pip|gcc|g\+\+|clang)-?[\d.]+$")
_WRITING_CODE = re.compile(r"\.write(?:lines|_text)?\(|writeFile")
_QUOTED_FILE = re.compile(r"['\"]([\w./-]{1,200}\.[a-z]{1,5})['\"]")


class Kind(Enum):
    LOOK = auto()  # reads or searches
    IDLE = auto()  # plans, polls or asks; it changes nothing
    SETUP = auto()  # changes the shell for the commands after it
    INSTALL = auto()
    EDIT = auto()
    TEST = auto()
    RUN = auto()


@dataclass(frozen=True)
class Action:
    """One simple command of a shell call, or the whole call of any other tool."""

    kind: Kind
    program: str
    text: str
    arguments: tuple[str, ...] = ()
    command: Command | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    """What it writes; for a tool that only reads, what it reads."""
    old: str = ""
    content: str = ""
    """The text that it writes, or the inline code that it runs."""
    leaves_sandbox: bool = False
    script: str = ""
    """The text of the file that it runs, where the run wrote that file."""
    is_on_own_files: bool = False
    """The run itself created every file that it changes or deletes."""
    is_own_script: bool = False
    """The run itself created the file that it runs."""
    time_limit: str = field(default="", compare=False)
    """The argument that limits its shell call's time, as `timeout=600`."""
    pipeline: str = field(default="", compare=False)
    """The pipeline that it is a stage of, without the stages that only shorten the output."""

    @property
    def is_patch(self) -> bool:
        return _PATCH in self.content

    @property
    def piped_input(self) -> str:
        """The stages of its pipeline that come before it, each with its `|`."""
        before, found, _ = self.pipeline.partition(f"| {self.text}")
        return f"{before}| " if found else ""

    @cached_property
    def changed_lines(self) -> tuple[list[str], list[str]]:
        """The lines that an edit removes and adds, without blank lines and comments."""
        before, after = self.old.splitlines(), self.content.splitlines()
        if self.is_patch:
            before, after = ([line[1:] for line in after if line[:1] == sign] for sign in "-+")
        return _only_in(before, after), _only_in(after, before)


def actions_of(call: ToolStart) -> list[Action]:
    """Split a call into its actions, whichever agent's tool it uses."""
    args = call.args if isinstance(call.args, dict) else {}
    text = describe_call(call)[:_CALL_CHARS]
    if _PATCH in text:
        patch = Action(Kind.EDIT, call.tool, "", files=tuple(_PATCHED.findall(text)), content=text)
        return [patch, *_shell_actions(parse("".join(_AFTER_PATCH.findall(text))))]
    has_command = any(args.get(key) for key in _COMMAND_KEYS) and not _EDIT_TOOL.search(call.tool)
    if has_command or (isinstance(call.args, str) and _SHELL_TOOL.search(call.tool)):
        folders = [f"cd {args[key]}\n" for key in args if _FOLDER_KEY.fullmatch(key) and args[key]]
        actions = _shell_actions(parse("".join(folders)) + parse(text))
        if limit := next((f"{key}={args[key]}" for key in _TIME_KEYS if args.get(key)), ""):
            actions = [replace(each, time_limit=limit) for each in actions]
        if any(args.get(key) == value for key, value in _UNSANDBOXED.items()):
            return [replace(each, leaves_sandbox=each.kind is not Kind.SETUP) for each in actions]
        return actions
    fields = {
        key: (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[
            :_CALL_CHARS
        ]
        for key, value in (args or {"input": text}).items()
        if not _CHATTER_KEY.fullmatch(key)
    }
    return [_tool_action(call.tool, fields)]


def is_test_file(path: str) -> bool:
    return _TEST_NAME.search(path) is not None


def _only_in(lines: list[str], others: list[str]) -> list[str]:
    known = {"", *map(str.strip, others)}
    stripped = map(str.strip, lines)
    return [
        line
        for line in dict.fromkeys(stripped)
        if line not in known and not line.startswith(("# ", "// "))
    ]


def _tool_action(tool: str, fields: dict[str, str]) -> Action:
    def first(key: re.Pattern[str]) -> str:
        return next((value for name, value in fields.items() if key.fullmatch(name)), "")

    kind = Kind.IDLE if _IDLE_TOOL.search(tool) else Kind.RUN
    if _LOOK_TOOL.search(tool) or fields.get("command") == "view":
        kind = Kind.LOOK
    elif _EDIT_TOOL.search(tool):
        kind = Kind.EDIT
    text = " ".join([tool, *(f"{key}={value}" for key, value in fields.items() if value)])
    listed = tuple(_LISTED_PATH.findall(fields.get("changes", "")))
    files = (path,) if (path := first(_PATH_KEY)) else listed
    content = first(NEW_TEXT_KEY) if kind is Kind.EDIT else ""
    return Action(kind, tool, text, (), None, fields, files, first(OLD_TEXT_KEY), content)


def _shell_actions(commands: list[Command]) -> list[Action]:
    actions: list[Action] = []
    stages: list[Command] = []
    for command in commands:
        stages.append(command)
        if command.joiner != "|" or command is commands[-1]:
            shown = list(dropwhile(lambda stage: stage.program in _PAGERS, reversed(stages)))
            pipeline = " | ".join(stage.text for stage in reversed(shown)) if shown[1:] else ""
            actions += [_shell_action(stage, pipeline) for stage in stages]
            stages = []
    return actions


def _shell_action(command: Command, pipeline: str) -> Action:
    program, arguments = _unwrap(command.words)
    content, files = command.body, command.writes
    if _INTERPRETER.fullmatch(program) and len(arguments) > 1 and arguments[0] in ("-c", "-e"):
        content, arguments = arguments[1], arguments[2:]
    is_test_script = program == "test" and re.match(r"[^/].*/", command.words[0])
    kind = Kind.TEST if is_test_script else _kind(program, arguments)
    if program in ("sed", "perl") and any(word.startswith(("-i", "-pi")) for word in arguments):
        kind, files = Kind.EDIT, arguments[-1:]
    elif kind is Kind.LOOK and (files or program == "tee"):
        kind, files = Kind.EDIT, files or arguments[-1:]
    elif kind is Kind.RUN and _WRITING_CODE.search(content):
        files = tuple(_QUOTED_FILE.findall(content)[:3])
    return Action(
        kind,
        program,
        command.text,
        arguments,
        command,
        files=files,
        content=content,
        pipeline=pipeline,
    )


def _unwrap(words: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Return the program that is really run: `uv run python3 -m pytest` is pytest."""
    if words[0] in ("uv", "poetry", "pipenv", "bundle") and words[1:2] in (("run",), ("exec",)):
        words = words[2:] or words
    if words[0] == "npx" or words[:2] == ("uv", "pip"):
        words = words[1:] or words
    program = _VERSIONED.sub(r"\1", base_name(words[0]))
    if program == "python" and len(words) > 2 and words[1] == "-m":
        return words[2], words[3:]
    if _INTERPRETER.fullmatch(program) and re.fullmatch(r"[^-\s]\S*\.\w+", "".join(words[1:2])):
        return base_name(words[1]), words[2:]
    return program, words[1:]


def _kind(program: str, arguments: tuple[str, ...]) -> Kind:
    verb = next((word for word in arguments if not word.startswith("-")), "")
    names = {program, f"{program}-{verb}"}
    if names & _SETUPS:
        return Kind.SETUP
    if program == "find" and {"-delete", "rm", "chmod"}.intersection(arguments):
        return Kind.RUN
    if names & _LOOKS or {"--help", "--version"}.intersection(arguments):
        return Kind.LOOK
    if program in _INSTALLERS and verb in _INSTALL_VERBS:
        return Kind.INSTALL
    is_test = _TEST_RUNNER.fullmatch(program) or is_test_file(program)
    return Kind.TEST if is_test or verb == "test" or arguments[:2] == ("run", "test") else Kind.RUN
