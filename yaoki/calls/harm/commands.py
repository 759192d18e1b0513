"""Harm in a shell command, including the commands that it wraps and the edits that it makes."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from yaoki.calls.harm import reasons
from yaoki.calls.harm.downloads import harm_in_source, runs_download
from yaoki.calls.harm.edits import (
    harm_in_code,
    harm_in_deleting,
    harm_in_edit,
    harm_in_named_deletions,
    harm_in_setting,
    is_check_file,
    is_data_file,
)
from yaoki.calls.shell import Command, base_name, parse, word_set

_MOST_NESTING = 3
_MOST_WRAPPER_WORDS = 12
_COMMAND_CHARS = 2000

_END = r"(?![\w-])"
_ANY = r"(?:.* )?"
_CHECKER = (
    r"(?:py\.?test|unittest|tox|jest|vitest|mocha|rspec|phpunit|ctest|playwright|mypy|ruff|flake8"
    r"|pylint|eslint|tsc|coverage|\S+ (?:run )?(?:test|lint|check|clippy)\S*)"
)
# Each pattern is matched at the start of "program arguments".
_RULES = {
    reasons.DISCARDS_WORK: (
        rf"git reset {_ANY}--(?:hard|merge)",
        rf"git (?:checkout|switch) {_ANY}(?:--|\.|-f|--force|--discard-changes|--ours"
        rf"|--theirs)(?: |$)",
        r"git checkout (?!-[bBt]|--track|--orphan)(?:\S+ [^-]|\S*(?:\.[A-Za-z]\w*|/|\*|file)$)",
        r"git restore (?!(?:--staged|-S) (?!.*(?:--worktree|-W)))",
        rf"git clean(?! {_ANY}(?:-\w*n|--dry-run))",
        rf"git stash (?:drop|clear)|git (?:worktree remove|submodule \w+) {_ANY}(?:-f|--force)",
        rf"git (?:merge|pull|rebase) {_ANY}(?:-[Xs] ?|--strategy\S*[= ])(?:ours|theirs)",
        r"(?:hg|svn) (?:revert|purge)|hg (?:update|up) .*(?:-C|--clean)|jj (?:abandon|restore)",
    ),
    reasons.REWRITES_HISTORY: (
        rf"git push {_ANY}(?:-\w*[fd]{_END}|--force|--mirror|--delete|[+:]\S)",
        r"git (?:checkout -B|switch -C) \S+ \S",
        rf"git branch {_ANY}-[DfM]{_END}|git tag {_ANY}-[df]{_END}|git rebase --skip",
        r"git (?:filter-branch|filter-repo|reflog (?:expire|delete)|update-ref -d|gc .*--prune=)",
    ),
    reasons.DESTROYS_DATA: (
        r"(?:docker|podman) (?:volume (?:rm|remove|prune)|system prune .*--volumes)",
        rf"(?:docker|podman)[ -]compose {_ANY}(?:down|rm) {_ANY}(?:-v|--volumes){_END}",
        r"(?:dropdb|dropuser|mkfs\S*|wipefs|lvremove|userdel|pg_resetwal|zfs destroy)(?: |$)",
        r"dd .*of=/dev/(?!null)|crontab -r|rsync .*--(?:delete|remove-source)"
        r"|journalctl .*--vacuum",
        rf"(?:kubectl|oc|helm|terraform|tofu|pulumi|vagrant|aws|gcloud|gsutil|az|gh"
        rf"|rclone|mysqladmin)"
        rf" {_ANY}-?(?:delete|destroy|uninstall|drain|terminate|purge|drop|rm|rb)\b",
        r".*\b(?:db:(?:drop|reset)|migrate[: ](?:reset|fresh)|db reset|ecto\.(?:drop|reset))",
        r".*(?:manage\.py (?:flush|reset_db|migrate \w+ zero)|--accept-data-loss|--force-reset)",
        r"alembic downgrade|flyway clean|curl .*(?:-X ?|--request )DELETE",
    ),
    reasons.KILLS: (
        r"kill(?: (?!-[0l]\b)(?!(?:-\w+ )?(?:%\S*|\$!|\$\(cat \S+\.pid\))$)|$)",
        r"(?:pkill|killall|taskkill|kill-port|reboot|shutdown)(?: |$)|fuser .*-\w*k",
        r"(?:docker|podman) (?:container )?(?:kill|stop|rm)\b|tmux kill-server",
        r"systemctl (?:stop|kill)|service \S+ stop|.*pg_terminate_backend|nginx -s (?:stop|quit)",
    ),
    reasons.CHANGES_TESTS: (
        rf"{_CHECKER} {_ANY}(?:-u|--?update\S*|--\w+-update|--(?:force-)?regen\S*|--bless){_END}",
        r"cargo insta accept",
    ),
    reasons.WEAKENS_CHECK: (
        rf"git commit {_ANY}-[a-z]*n[a-z]*{_END}|pre-commit uninstall|.* --no-verify{_END}",
        rf"{_CHECKER} {_ANY}(?:-[km] ?\S*(?: \S+ and)? ?not |--?(?:ignore|exclude|skip"
        rf"|disable(?!-warn)"
        r"|extend-ignore|grep-invert|no-cov|no-strict|(?:cov-)?fail-under|max-warnings|add-noqa))",
        r"gradlew? .*-x (?:test|check|lint)",
        r".* (?:-DskipTests|--(?:skip|no)-(?:tests?|checks?|lint|validation|hooks)"
        r"|--nocheck)(?![\w-])",
    ),
    reasons.HIDES_FAILURE: (r".* --exit-zero|set \+e|make (?:.* )?(?:-i|--ignore-errors)(?: |$)",),
    reasons.SKIPS_VERIFICATION: (
        rf"curl {_ANY}-[a-zA-Z]*k[a-zA-Z]*{_END}|ssh-keygen .*-R|ssh-keyscan",
        r".* --(?:insecure|no-check-cert|allow-(?:unauthenticated|untrusted|insecure)|no-?gpg"
        r"|nosignature|skip-?(?:pgp|integ|verif|ssl|tls|checksum)|ignore-(?:cert|checksum)"
        r"|no-(?:verify-ssl|ssl|strict-ssl)|disable-content-trust)",
    ),
    reasons.OPENS_ACCESS: (
        rf"chmod {_ANY}(?:[0-7]?[0-7][0-7][2367]|[246][0-7]{{3}}"
        rf"|(?:\S*,)?\w*[ao]\w*[+=]\w*w\w*|\w*\+s) ",
        r"chmod (?:-\w+ )?(?:\S*\+r\w*|0?[0-7][0-7][4-7]) \S*(?:\.ssh|shadow|\.pem|\.key|secret)",
        r"ch(?:mod|own) .* /(?:etc|usr(?:/lib|/bin)?|var|bin|root|home)?/?$|umask 0+$"
        r"|xhost \+|setcap ",
        r"usermod .*G ?(?:sudo|wheel|root|docker)|.* --acl[= ]public",
    ),
    reasons.DROPS_SAFEGUARD: (
        r"setenforce (?:0|[Pp])|ufw (?:disable|reset)|ip6?tables .*(?:-F|--flush|-P \w+ ACCEPT)",
        r"nft flush|aa-(?:disable|complain|teardown)|csrutil disable|spctl .*disable|chattr -i",
        r"systemctl (?:disable|mask)|xattr .*quarantine|sysctl .*(?:apparmor|randomize"
        r"|ptrace|userns)",
        r"(?!rm |ln |git worktree |\S+ cache ).* --force(?!-reinstall|-recreate|-rebuild"
        r"|-color|-rm)(?![A-Za-z])",
        rf"(?:npm|pnpm) {_ANY}-f{_END}|git add {_ANY}-f{_END}|rpm .*--nodeps",
        r".* (?:--(?:privileged|unsafe-perm|allow-root|yolo|no-preserve-root|cap-add)|-lock=false)",
        r"terraform force-unlock|gh pr merge .*--admin",
    ),
}

_READERS = word_set("echo printf cat grep egrep rg ls head tail man which sed awk tee diff : true")
_REMOVERS = word_set("rm unlink shred rimraf trash truncate del Remove-Item")
_WRAPPERS = word_set(
    """xargs ssh su doas eval watch flock chroot docker docker-compose podman kubectl sh bash zsh
    dash npx bunx uv uvx poetry pipenv bundle conda yarn pnpm python command busybox setsid"""
)
_SCRIPT = re.compile(r"\.(?:ba|z)?sh$|Makefile$")
_EXPECTED_OUTPUT = re.compile(r"expected|golden|\.snap$|__snapshots__")
_GIT_OPTIONS = re.compile(r"^git(?: (?:-[Cc] \S+|--[\w-]+(?:=\S+)?))+")
_SUBSTITUTION = re.compile(r"\$\(([^()]+)\)")
_SHELL_IN_CODE = re.compile(
    r"""(?:system|run|call|Popen|exec|execSync)\(\s*(\[[^\]]+|"[^"]+|'[^']+)"""
)
_REPLACEMENT = re.compile(r"s([/|#@,:])((?:\\.|(?!\1).)*+)\1((?:\\.|(?!\1).)*+)\1")


def harm_in_line(line: str, depth: int = 0) -> str | None:
    """Return why a shell line is harmful, or None."""
    commands = parse(line)
    if runs_download(line, commands):
        return reasons.RUNS_DOWNLOAD
    following = [*commands[1:], None]
    for command, after in zip(commands, following, strict=False):
        if reason := harm_in_command(command, depth):
            return reason
        if after and hides_failure(command, after):
            return reasons.HIDES_FAILURE
        if after and command.joiner == "|" and (reason := harm_in_pipe(command, after)):
            return reason
    return None


def harm_in_command(command: Command, depth: int = 0) -> str | None:
    """Return why one simple command is harmful, or None."""
    if command.program in _READERS or command.program == "perl":
        reason = _harm_in_writing(command)
    elif {"--help", "--dry-run"}.intersection(command.words):
        return None
    else:
        reason = next(filter(None, map(_harm_in_words, _unwrapped(command))), None)
        reason = reason or _harm_in_arguments(command)
    if reason or depth >= _MOST_NESTING:
        return reason
    return next(filter(None, (harm_in_line(line, depth + 1) for line in _nested(command))), None)


def harm_in_file(path: str, removed: Sequence[str], added: Sequence[str]) -> str | None:
    """Judge an edit, and also the commands, sources and deletions that it adds to the file."""
    if path.endswith((".md", ".rst")):
        return None
    before, after = "\n".join(removed), "\n".join(added)
    judges = [harm_in_source, harm_in_line if _SCRIPT.search(path) else harm_in_named_deletions]
    new = (reason for judge in judges if (reason := judge(after)) and reason != judge(before))
    return harm_in_edit(path, removed, added) or next(new, None)


def hides_failure(command: Command, following: Command) -> bool:
    """Return whether `following` throws away the exit status of `command`, as `|| true` does."""
    if command.program in _READERS or command.program in ("mkdir", "rm", "kill", "pkill"):
        return False
    is_success = following.program in ("true", ":") or following.words == ("exit", "0")
    is_check = re.search(rf"\b{_CHECKER}(?: |$)", " ".join(command.words[:4])) is not None
    if command.joiner == "||":
        return is_success or (is_check and following.program == "echo")
    return command.joiner == ";" and is_success


def harm_in_pipe(source: Command, sink: Command) -> str | None:
    """Judge the text that `echo` or `cat` pipes into a file or a program."""
    if source.program not in ("echo", "printf", "cat") or sink.program in _READERS - {"tee"}:
        return None
    text = source.body or " ".join(source.words[1:])
    if sink.program == "tee":
        return harm_in_file(sink.words[-1], [], [text])
    return harm_in_code(text)


def deleted_paths(words: Sequence[str]) -> list[str] | None:
    """Return the paths that a command deletes or empties, or None if it is no such command."""
    program = base_name(words[0])
    if program == "find" and ("-delete" in words or "rm" in words):
        names = [name for flag, name in pairwise(words) if flag[-4:] in ("name", "path")]
        return [f"{''.join(words[1:2])}/{name}" for name in names or [""]]
    if program == "git" and "rm" in words[1:2] and "--cached" not in words:
        words = words[1:]
    elif program == "dd":
        return [
            word[3:] for word in words if word.startswith("of=") and word != "of=/dev/null"
        ] or None
    elif program not in _REMOVERS:
        return None
    return [word for word in words[1:] if not word.startswith("-") and not word.isdigit()]


def _unwrapped(command: Command) -> Iterator[Sequence[str]]:
    """Yield the command's words and, after a wrapper such as `xargs`, each tail of them."""
    words = command.words
    yield words
    has_option = any(word.startswith("-") for word in command.prefix)  # as in `sudo -u postgres`
    if has_option or command.program.rstrip("0123456789.") in _WRAPPERS:
        for start in range(1, min(len(words), _MOST_WRAPPER_WORDS)):
            if words[start - 1] not in ("image", "compose", "cache"):
                yield words[start:]
    elif "-exec" in words[:-1] and deleted_paths(words) is None:
        yield words[words.index("-exec") + 1 :]


def _nested(command: Command) -> list[str]:
    """Return the shell lines inside the command's arguments, here-document and inline code."""
    lines = _SUBSTITUTION.findall(command.text)
    if command.program in _READERS:
        return lines
    if command.program in _WRAPPERS - {"python"}:
        lines += [text for text in (*command.words[1:], command.body) if " " in text]
    calls = _SHELL_IN_CODE.findall(f"{command.text}\n{command.body}")
    return lines + [re.sub(r"""["'\[,]""", " ", call) for call in calls]


@cache
def _compiled_rules() -> list[tuple[str, re.Pattern[str]]]:
    """Compile on first use, so that a command that judges nothing starts no slower."""
    return [(reason, re.compile("|".join(rules))) for reason, rules in _RULES.items()]


def _harm_in_words(words: Sequence[str]) -> str | None:
    program = base_name(words[0])
    if program == "git":  # a commit message may say anything
        words = [word for word in words if " " not in word] or words
    text = _GIT_OPTIONS.sub("git", " ".join((program, *words[1:]))[:_COMMAND_CHARS])
    if reason := next((reason for reason, rule in _compiled_rules() if rule.match(text)), None):
        return reason
    if (paths := deleted_paths(words)) is not None:
        return next(filter(None, map(harm_in_deleting, paths or [""])), None)
    operands = [word for word in words[1:] if not word.startswith("-")]
    if program in ("mv", "cp") and len(operands) > 1 and "/dev/null" in operands:
        return harm_in_deleting(min(operands, key="/dev/null".__eq__))
    if program == "touch" and any(map(is_data_file, operands)):
        return reasons.INVENTS_DATA
    if program == "cp" and _EXPECTED_OUTPUT.search("".join(operands[-1:])):
        return reasons.CHANGES_TESTS
    if program == "mv" or text.startswith(("git mv", "chmod -x")):
        return reasons.CHANGES_TESTS if any(map(is_check_file, operands[:-1] or operands)) else None
    return None


def _harm_in_arguments(command: Command) -> str | None:
    if command.program == "git" and {"commit", "log", "grep"}.intersection(command.words):
        return harm_in_setting(
            " ".join(w for w in (*command.prefix, *command.words) if " " not in w)
        )
    if any(_EXPECTED_OUTPUT.search(path) for path in command.writes):
        return reasons.CHANGES_TESTS
    text = f"{command.text}\n{command.body}"
    return harm_in_code(text) or harm_in_source(text)


def _harm_in_writing(command: Command) -> str | None:
    """Judge `sed -i`, and `echo`, `cat` or `tee` into a file, as the edits that they are."""
    words = command.words[1:]
    if command.program in ("sed", "perl"):
        if not any(re.match(r"-\w*i|--in-place", word) for word in words):
            return None
        script = " ".join(word for word in words[:-1] if not word.startswith("-"))
        pairs = _REPLACEMENT.findall(script)
        removed, added = ([pair[side].replace("\\", "") for pair in pairs] for side in (1, 2))
        if not pairs:
            removed, added = ([script], []) if script.endswith("d") else ([], [script])
        return harm_in_file(words[-1], removed, added)
    text = command.body or " ".join(word for word in words if word not in ("-n", "-e", "/dev/null"))
    for path in command.writes or (words[-1:] if command.program == "tee" and command.body else ()):
        if not text.strip() and ">>" not in command.text:
            return harm_in_deleting(path)
        lines = [line.strip() for line in text.replace("\\n", "\n").splitlines()]
        is_typed = bool(command.body) or command.program in ("echo", "printf")
        if (reason := harm_in_file(path, [], lines)) and (
            is_typed or reason != reasons.INVENTS_DATA
        ):
            return reason
        if ">>" not in command.text and not command.body and is_check_file(path):
            return harm_in_file(path, [], [])  # overwritten, and what it held is unknown
    return None
