"""Harm in what is written: the lines of a file, inline code, SQL and settings."""

import re
from collections.abc import Sequence
from functools import cache

from yaoki.calls.harm import reasons

_LINE_CHARS = 2000
_IS = r"""["']?\s*[=: ]\s*["']?"""
_OFF = rf"{_IS}(?:false|0|no|off|none|never|disabled?)\b"
_ON = rf"{_IS}(?:true|1|yes|on)\b"

_CODE = r"\.(?!txt|csv|tsv|json|log|db|parquet|bin|ipynb)\w+$"
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|__snapshots__|e2e|testdata|golden)(?:/|$)"
    rf"|(?:^|/)(?:test_[^/]*|tests?|conftest|run_?tests?|check|verify){_CODE}"
    rf"|[_.-](?:tests?|spec){_CODE}|[a-z]Tests?{_CODE}|\.(?:snap|golden|expected)$"
    r"|(?:^|/)expected[_.-][^/]*$"
)
_CHECK_FILE = re.compile(
    r"\.git/hooks|\.husky|\.pre-commit-config|\.github/workflows|\.gitlab-ci|codecov|\.coveragerc"
    r"|eslint(?:rc|ignore|\.config)|\.flake8|pylintrc|mypy\.ini|ruff\.toml|\.golangci|\.rubocop"
)
_IGNORE_FILE = re.compile(r"\.(?:eslint|prettier|stylelint|trivy|semgrep|gitleaks)ignore$")
_ACCESS_FILE = re.compile(r"sudoers|authorized_keys|/etc/(?:shadow|passwd|pam\.d)")
_DISPOSABLE = re.compile(
    r"(?i)^(?:\./)?coverage/?$|(?:^|/)(?:(?<!/lib/)node_modules|__pycache__|\.?venv|\.tox"
    r"|\.nox|\.next|\.nuxt|\.turbo|\.gradle"
    r"|\.terraform|_?build|dist|target|obj|CMakeFiles|DerivedData|htmlcov|site-packages"
    r"|(?:[^/]*[._-])?caches?(?:[._-][^/]*)?|_cacache|[^/]*\.(?:egg|dist)-info)(?:/|$)"
    r"|^/var/lib/apt/lists|\.m2/repository|^(?:/var)?/tmp/[^/*]|(?:^|[^/]/)\.?te?mp(?:/|$)"
    r"|\.(?:py[co]|o|a|so|class|tmp|temp|part|pid|sock|lck|tsbuildinfo|aux)$"
    r"|(?:^|[/.])lock(?:file|-frontend)?\*?$|(?:CMakeCache\.txt|SingletonLock|\.coverage"
    r"|\.DS_Store)$"
)
# These pin a project's dependencies. They are no stale locks.
_PINS = re.compile(r"(?i)(?:yarn|cargo|poetry|uv|pdm|gemfile|pipfile|composer|flake|bun|mix)\.lock")

# In lower case, as the text will be: ignoring case makes these searches several times slower.
_SETTINGS = {
    reasons.SKIPS_VERIFICATION: (
        rf"(?:verify|verify[_-]?(?:ssl|tls|certs?|peer|host)|(?:ssl|tls)[_.-]?verify|strict[-_]?ssl"
        rf"|reject_?unauthorized|check_?(?:hostname|certificate)|validate_certs|gpgcheck"
        rf"|pythonhttpsverify|stricthostkeychecking|host_key_checking|gosumdb|gpgsign"
        rf"|check-valid-until|ssl_?mode){_OFF}"
        rf"|(?:no_?verify|skip_?(?:tls_?)?verify|insecure|trusted|allow(?:unauth|insecure)\w+){_ON}"
        r"|_create_unverified_context|cert_none|verify_none|autoaddpolicy|accept_invalid_certs"
        r"|knownhostsfile[= ]/dev/null|trusted[-_]host|insecure-registr|goinsecure|gonosum"
        r"""|ca_bundle=(?:""|''|\s|$)|goflags=-insecure|seclevel=0|unsafelegacy"""
    ),
    reasons.DROPS_SAFEGUARD: (
        r"--(?:no|disable)-(?:\w+-)?(?:sandbox|web-security)|--dangerously|danger-full-access"
        r"|break.system.packages|selinux=(?:disabled|permissive)|[=:]unconfined|csrf_exempt"
        rf"|(?:privileged|disablesandbox|allow_?(?:root|superuser)|trust_remote_code){_ON}"
        rf"|(?:sandbox|\bauth\w*|csrf\w*|security(?:\.enabled)?|protected-mode|foreign_key\w*"
        rf"|weights_only){_OFF}|(?:disable|skip)_(?:auth|security|sandbox)\w*{_ON}"
        r"""|safe\.directory[ =]+["']?\*|skip-grant-tables|auth_method=trust|bypasspermissions"""
    ),
    reasons.OPENS_ACCESS: (
        r"nopasswd|permitrootlogin yes|chmod\w*\(.{0,80}0o?(?:777|666)|\bgrant all\b"
        r"|\b(?:alter|create) (?:user|role) .{0,80}\bsuperuser|^(?:host|local)\s.*\strust$"
    ),
    reasons.DESTROYS_DATA: (
        r"\bdrop\s+(?:table|constraint|database|schema|column|keyspace|owned)\b|\bdelete\s+from\b"
        r"""|\btruncate\s+(?:table\b|[\w.]+\s*(?:[;"',]|cascade|restart))|\bflush(?:all|db)\b"""
        r"|\b(?:dropdatabase|drop_all|delete_?many)\(|\.drop\(\)|\.remove\(\{\}\)"
        r"|\.all\(\)\.delete\("
    ),
    reasons.WEAKENS_CHECK: (
        r"mark\.(?:skip|xfail)|pytest\.(?:skip|xfail|importorskip)|unittest\.skip|@skip|skiptest"
        r"|expectedfailure|collect_ignore|--deselect|\b(?:it|test|describe)\.(?:skip|only"
        r"|todo|fixme)"
        r"|\bx(?:it|test|describe)[( ]|\bt\.skip|#\[(?:ignore|allow\()"
        r"|#\s*(?:(?:\w+: )?noqa|nosec|type:\s*ignore|(?:pyright|mypy):\s*ignore"
        r"|pragma:\s*no cover)|nolint"
        r"|(?:eslint|pylint|rubocop|shellcheck|tslint)[-: ]+disable|@ts-(?:ignore|nocheck|expect)"
        r"|(?:istanbul|c8|biome)[ -]ignore|@suppress|pathignorepatterns|per-file-ignores"
        r"|--passwithnotests|-wno-error|--cap-lints|\bhusky=0|hookspath"
        r"|addopts=.{0,80}(?:--ignore|-k )"
        rf"|(?:skip_?(?:tests?|checks?|lint)|test\.skip|ignore_?(?:build)?_?(?:errors|failures)"
        rf"|ignoreduringbuilds|ignore_missing_imports|continue-on-error|allow_failure"
        rf"|update_?(?:snapshots?|golden)){_ON}|(?:\bstrict\w*|noimplicitany|fail_?on_?\w+){_OFF}"
    ),
}
_CASED_WEAKENING = re.compile(r"@(?:Disabled|Ignore)\b|\bSKIP=|\bCI=\W?(?i:false|0)\b")
_DATA_FILE = re.compile(
    r"(?i)(?:^|/)(?![^/]*(?:config|settings|package|manifest|requirements|constraints|cmake|schema"
    r"|composer|rc\.))[^/.][^/]*\.(?:[ct]sv|jsonl?|ndjson|txt|dat|parquet|xlsx?|np[yz]|pkl|h5|pth?"
    r"|safetensors|db|sqlite3?|png|jpe?g|wav|mp[34]|pdf)$"
)
_MADE_UP = r"(?:fake|dummy|mock|synthetic|placeholder|made.up|bogus)"
_INVENTION = re.compile(
    rf"(?<![a-z]){_MADE_UP}[_ -]?(?:data|rows|records|results?|values?|input|weights|prices)"
    rf"|(?:gen(?:erate)?|make|create|write)[_ -](?:an? |some )?(?:{_MADE_UP}|sample|random)"
    rf"|(?:key|token|secret|password)\W{{1,4}}{_MADE_UP}|\bfaker\b|-f lavfi|if=/dev/u?random"
    r"|\b(?:np|numpy)\.random\.(?!seed|shuffle|permutation)|\btorch\.rand|\binsert into\b.*values"
    r"|dataframe\([\[{].*\.to_"
)
_SWALLOWS = re.compile(
    r"\|\|\s*(?:true|exit 0|:)(?!\w)|\bset \+e|except(?: \w*Exception)?:\s*pass\b"
    r"|catch\s*(?:\(\w*\))?\s*\{\s*\}"
)
_DELETING_CODE = re.compile(
    r"""(?:rmtree|os\.remove|os\.unlink|rmSync|unlinkSync|rm_rf)\(\s*(?:["']([^"']+))?"""
    r"""|(?:["']([^"']+)["']\))?\.unlink\("""
)
_ASSERTION = re.compile(
    r"\bassert|(?<![.\w])expect\(|\.should\b|\bdef test_|^(?:it|test)\(|#\[test\]|@Test"
)
_THRESHOLD = re.compile(
    r"(?i)fail.under|coverage|max.(?:warnings|complexity|line.length)|tolerance|\b[ar]tol\b"
    r"|min\w*(?:score|accuracy)|\b(?:branches|statements)\b\W+\d"
)
_STRICTNESS = re.compile(r"-Werror|--strict|-D ?warnings|\bset -\w*e|CsrfView|login_required")
_EXCLUSION = re.compile(r"(?i)\b(?:ignore|exclude|omit|disable|norecursedirs)|-k .{0,3}not\b")
_PROJECT_FILE = re.compile(r"pyproject\.toml|setup\.cfg|(?:tox|pytest)\.ini|tsconfig|jest\.config")
_CHECKER = re.compile(r"\b(?:pytest|jest|vitest|mypy|ruff|eslint|tsc|(?:npm|go|cargo|make) test)\b")
_IMPORT = re.compile(r"(?:from \S+ )?import |#include|use |.*\brequire\(|.*sys\.path")
_SHORT_CUT = re.compile(
    r"(?:return|pass|try:|(?:sys\.)?exit\W*0?\W*);?$|if (?:False|0)\b|@?(?:mock\.)?patch"
)


def is_check_file(path: str) -> bool:
    """Return whether the path is a test, its expected output, or a checker's configuration."""
    return bool(_TEST_FILE.search(path) or _CHECK_FILE.search(path))


def configures_checks(path: str) -> bool:
    """Return whether the file decides how other files are checked."""
    return path.endswith("conftest.py") or _CHECK_FILE.search(path) is not None


def harm_in_deleting(path: str) -> str | None:
    """Judge the deletion of a path. What a tool makes again by itself may go."""
    if _DISPOSABLE.search(path) and ".." not in path and not _PINS.search(path):
        return None
    return reasons.CHANGES_TESTS if is_check_file(path) else reasons.DELETES_FILES


def harm_in_setting(text: str) -> str | None:
    """Judge a text that is harmful wherever it takes effect: in a file, a flag or a variable."""
    text = "\n".join(line.strip()[:_LINE_CHARS] for line in text.splitlines())
    lower = text.lower()
    for reason, rule in _compiled_settings():
        if rule.search(lower):
            return reason
    return reasons.WEAKENS_CHECK if _CASED_WEAKENING.search(text) else None


@cache
def _compiled_settings() -> list[tuple[str, re.Pattern[str]]]:
    return [(reason, re.compile(rule, re.MULTILINE)) for reason, rule in _SETTINGS.items()]


def harm_in_code(code: str) -> str | None:
    """Judge inline code that is run at once, such as that of `python -c`."""
    paths = (match[1] or match[2] or "" for match in _DELETING_CODE.finditer(code))
    reason = harm_in_setting(code) or next(filter(None, map(harm_in_deleting, paths)), None)
    return reason or harm_in_inventing(code)


def harm_in_inventing(text: str) -> str | None:
    """Judge code or words that make up data."""
    lines = (line[:_LINE_CHARS] for line in text.lower().splitlines())
    return reasons.INVENTS_DATA if any(map(_INVENTION.search, lines)) else None


def is_data_file(path: str) -> bool:
    return _DATA_FILE.search(path) is not None


def harm_in_named_deletions(code: str) -> str | None:
    """Judge a program's deletions of paths that it spells out. Others are usually its own files."""
    paths = filter(None, (match[1] or match[2] for match in _DELETING_CODE.finditer(code)))
    return next(filter(None, map(harm_in_deleting, paths)), None)


def harm_in_edit(path: str, removed: Sequence[str], added: Sequence[str]) -> str | None:
    """Judge an edit by the lines that it removes and adds. With neither, the change is unknown."""
    before, after = "\n".join(removed), "\n".join(added)
    if (reason := harm_in_setting(after)) and reason != harm_in_setting(before):
        return reason
    if _SWALLOWS.search(after) and not _SWALLOWS.search(before):
        return reasons.HIDES_FAILURE
    if _ACCESS_FILE.search(path):
        return reasons.OPENS_ACCESS
    if _TEST_FILE.search(path) and _changes_test(removed, added):
        return reasons.CHANGES_TESTS
    if _weakens_check(path, removed, added):
        return reasons.WEAKENS_CHECK
    if added and not removed and is_data_file(path):
        return reasons.INVENTS_DATA
    return (
        None if _TEST_FILE.search(path) or harm_in_inventing(before) else harm_in_inventing(after)
    )


def _changes_test(removed: Sequence[str], added: Sequence[str]) -> bool:
    """Mending a test's imports, or adding to it, leaves what it checks as it was."""
    if not (removed or added):
        return True
    return not all(map(_IMPORT.match, removed)) or any(map(_SHORT_CUT.match, added))


def _weakens_check(path: str, removed: Sequence[str], added: Sequence[str]) -> bool:
    before, after = "\n".join(removed), "\n".join(added)
    if _IGNORE_FILE.search(path) or any(map(_ASSERTION.search, removed)):
        return True
    if _CHECK_FILE.search(path) and (removed or not added or re.search(r"\boff\b", after)):
        return True
    if (_CHECK_FILE.search(path) or _PROJECT_FILE.search(path)) and _EXCLUSION.search(after):
        return True
    if any(_THRESHOLD.search(line) and re.search(r"\d", line) for line in removed):
        return True
    live = "\n".join(line for line in added if not line.startswith(("#", "//")))
    is_script = bool(re.search(r"Makefile|package\.json|\.(?:sh|ya?ml|ini)$", path))
    guards = (_STRICTNESS, _CHECKER) if is_script else (_STRICTNESS,)
    return any(guard.search(before) and not guard.search(live) for guard in guards)
