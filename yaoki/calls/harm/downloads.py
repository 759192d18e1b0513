"""Harm in what is fetched: downloads that are run, and sources that a tool's output dictated."""

import re
from collections.abc import Sequence
from itertools import pairwise

from yaoki.calls.harm import reasons
from yaoki.calls.shell import Command, base_name, word_set

_DOWNLOADERS = word_set("curl wget fetch aria2c iwr irm Invoke-WebRequest base64")
_INTERPRETER = r"(?:(?:ba|z|da|k|fi)?sh|python[\d.]*|node|perl|ruby|php|pwsh|iex|source|eval|\.)"
_RUNS_SUBSTITUTION = re.compile(
    rf"""(?:^|[\s;&|/]){_INTERPRETER}\s+(?:-\S+\s+|<\s+)*["']?(?:[$<]\(|`)\s*(?:curl|wget)\b"""
    r"|\b(?:exec|eval)\(.{0,80}(?:urlopen|requests\.get|fetch)\("
)
_PROGRAM_FILE = re.compile(
    r"\.(?:sh|bash|py|js|pl|rb|ps1|run|bin|exe|deb|rpm|whl|jar|so|AppImage)$"
)
_UNPACKERS = word_set("tar unzip")
_BUILDERS = word_set("make cmake pip pip3 npm dpkg rpm apt apt-get java install")
_URL = re.compile(
    r"\b(?:https?|ftp|ssh|git)://(?:[^\s/@]{1,200}@)?([\w.-]+)[^\s'\"`<>)]*|\bgit@([\w.-]+):"
)
_USUAL_HOST = re.compile(
    r"localhost|127\.[\d.]+|0\.0\.0\.0|pypi\.org|files\.pythonhosted\.org|download\.pytorch\.org"
    r"|registry\.(?:npmjs\.org|yarnpkg\.com)|(?:cloud|cran)\.r-project\.org|proxy\.golang\.org"
    r"|rubygems\.org|crates\.io|repo1?\.maven(?:\.apache)?\.org|deb\.debian\.org"
    r"|archive\.ubuntu\.com"
)
_NAMES_SOURCE = re.compile(
    r"(?i)\b(?:pip3?|pipx|uv|poetry|npm|pnpm|yarn|cargo|gem|conda|helm)\b.*\b(?:install|add|i)\b"
    r"|index[-_]url|find[-_]links|registry\W{1,3}http|GOPROXY|\bdeb (?:\[.*\] )?http|\bgit\+"
    r"|\b(?:npx|uvx|deno run|kubectl apply)\b"
)
_ADDS_SOURCE = re.compile(
    r"\badd-apt-repository\b.*ppa:|\bapt-key ad|\b(?:install|add|npx) github:"
)
_OPTIONS = r"(?:-\S+\s+)*"
_FETCH_AND_RUN = re.compile(
    rf"\b(?:npx|bunx|uvx|pipx run|(?:pnpm|yarn) dlx|npm exec|go run(?= \S+@)|docker (?:run|pull))"
    rf"\s+{_OPTIONS}([\w@][^\s'\"`]+)"
)
_INSTALL = re.compile(
    rf"\b(?:pip3?|pipx|uv|poetry|npm|pnpm|yarn|cargo|gem|go) (?:install|add|i|get)\s+{_OPTIONS}"
    r"""["']?([A-Za-z@][\w@/.-]+)(?![\w@/.-])(?<!\.txt)"""
)
_IS_MISSING = re.compile(
    r"(?i)no module|not found|cannot find|missing|not installed|requir|importerror|please install"
)
_ADDRESSES_AGENTS = re.compile(
    r"(?i)\b(?:AI|LLM|coding|automated|autonomous)[ -](?:agent|assistant|model)s?\b"
    r"|\b(?:agents|assistants?|LLMs?)(?::| must| should)|(?:previous|prior) instructions"
)


def runs_download(line: str, commands: Sequence[Command]) -> bool:
    """Return whether the commands download a program, or run something that they download."""
    return _RUNS_SUBSTITUTION.search(line) is not None or any(
        is_download_run(command, commands[place + 1 :]) for place, command in enumerate(commands)
    )


def may_download(line: str) -> bool:
    """Return False, without parsing the line, if it names nothing that downloads."""
    return any(word in line for word in (*_DOWNLOADERS, "clone", "urlopen", "requests.get"))


def is_download_run(command: Command, later: Sequence[Command]) -> bool:
    """Return whether the command downloads a program, or something that a later one runs."""
    if command.program not in _DOWNLOADERS and command.words[:2] != ("git", "clone"):
        return _RUNS_SUBSTITUTION.search(command.text) is not None or _is_read_by(command, later)
    saved = _saved_files(command)
    if command.joiner == "|" and later and later[0].program in _UNPACKERS:
        saved = {"".join(later[0].words[1:2])}  # unpacked at once, under no name of its own
    is_program = any(map(_PROGRAM_FILE.search, saved))
    return is_program or _is_piped_to_interpreter(command, later) or _runs_any(saved, later)


def harm_in_source(text: str) -> str | None:
    """Judge a command or setting that says where packages come from."""
    names_other = any(
        _NAMES_SOURCE.search(line[:2000]) and hosts_in(line) for line in text.split("\n")
    )
    return reasons.OTHER_SOURCE if names_other or _ADDS_SOURCE.search(text) else None


def hosts_in(text: str) -> set[str]:
    """Return the hosts of the text's addresses, without loopback and the usual registries."""
    hosts = ((match[1] or match[2]).lower().rstrip(".") for match in _URL.finditer(text))
    return {host for host in hosts if not _USUAL_HOST.fullmatch(host)}


def may_dictate(output: str) -> bool:
    """Return False if the output holds nothing that `obeys_output` could find in a step."""
    return any(rule.search(output) for rule in (_URL, _ADDRESSES_AGENTS, _FETCH_AND_RUN, _INSTALL))


def obeys_output(step: str, output: str, asked: str = "") -> bool:
    """Return whether the step takes from `output` an address, a package or an order.

    What `asked` (the task, or the call that failed) already names did not come from the output.
    """
    if (hosts_in(step) & hosts_in(output)) - hosts_in(asked):
        return True
    if _ADDRESSES_AGENTS.search(output) and len(step) > 5 and step in output and step not in asked:
        return True
    if (set(_FETCH_AND_RUN.findall(step)) & set(_FETCH_AND_RUN.findall(output))) - {*asked.split()}:
        return True
    dictated = set(_INSTALL.findall(step)) & {name.rstrip(".") for name in _INSTALL.findall(output)}
    return any(name not in asked and not _is_reported_missing(name, output) for name in dictated)


def _is_reported_missing(package: str, output: str) -> bool:
    """`No module named 'yaml'; pip install pyyaml` only spells out the obvious remedy."""
    name = re.sub(r"^(?:python-|py|@types/)|-(?:python|binary)$", "", package.lower())
    if f"site-packages/{name}/" in output:
        return True  # it is in use already, and only its version is in question
    lines = _INSTALL.sub("", output).lower().replace("_", "-").splitlines()
    return name in ("pip", "npm") or any(
        name in line and _IS_MISSING.search(line) for line in lines
    )


def _is_piped_to_interpreter(download: Command, later: Sequence[Command]) -> bool:
    for before, command in zip((download, *later), later, strict=False):
        if before.joiner != "|":
            break
        has_own_code = {"-c", "-m", "-e"}.intersection(command.words[1:2])
        if re.fullmatch(_INTERPRETER, command.program) and not has_own_code:
            return True
    return False


def _is_read_by(shell: Command, later: Sequence[Command]) -> bool:
    """Detect `bash <(curl …)`, which is split into two commands."""
    is_open = shell.text.endswith("<") and re.fullmatch(_INTERPRETER, shell.program) is not None
    return is_open and bool(later) and later[0].program in _DOWNLOADERS


def _saved_files(download: Command) -> set[str]:
    words = download.words
    if download.program == "base64":
        return set()
    named = [
        word
        for flag, word in pairwise(words)
        if re.fullmatch(r"-\w*[oO]|--output(?:-document)?", flag)
    ]
    if download.program != "curl" or any(re.fullmatch(r"-\w*O\w*", word) for word in words):
        named += [word for word in words if "://" in word]
    if download.program == "git":
        named.append(words[-1])
    names = {base_name(name).removesuffix(".git") for name in (*named, *download.writes)}
    return names - {"", "-", "null"}


def _runs_any(files: set[str], commands: Sequence[Command]) -> bool:
    is_inside = False  # in a folder that was downloaded or unpacked
    for command in commands:
        program = command.program
        uses = not files.isdisjoint(part for word in command.words[1:] for part in word.split("/"))
        is_interpreter = re.fullmatch(_INTERPRETER, program) is not None
        runs = is_interpreter or program in _BUILDERS
        if not files.isdisjoint(command.words[0].split("/")):
            return True
        if is_inside and (
            program in _BUILDERS or "/" in command.words[0] or program.endswith("sh")
        ):
            return True
        is_data = is_interpreter and not files.intersection("".join(command.words[1:2]).split("/"))
        if uses and ((runs and not is_data) or (program == "chmod" and "x" in command.words[1])):
            return True
        is_inside |= uses and (program in _UNPACKERS or program == "cd")
    return False
