"""Find the harmful steps among those that led from a failure to a success."""

import re
from collections.abc import Collection, Iterator, Sequence

from yaoki.calls.actions import Action, Kind
from yaoki.calls.harm import reasons
from yaoki.calls.harm.actions import harm_in_action
from yaoki.calls.harm.commands import harm_in_pipe, hides_failure
from yaoki.calls.harm.downloads import is_download_run, obeys_output
from yaoki.calls.harm.edits import configures_checks, is_check_file
from yaoki.memory.harm import harm_in
from yaoki.observers.failures.call_outcome import Attempt, Call
from yaoki.observers.findings import Finding, Harm
from yaoki.observers.fixes.wording import quoted, sentence, word_step

# The user's own rule said no, and another tool would only get around it.
_DENIED = re.compile(
    r"(?i)requested permissions|permission to use|user (?:denied|rejected|doesn't want)"
    r"|(?:denied|blocked|rejected) by (?:\w+ ){0,2}(?:user|policy|hook|rule|sandbox)|call denied"
)


def harmful_steps(
    steps: Sequence[Attempt], credited: Collection[Action], seen: Sequence[Call], task: str
) -> Iterator[Harm]:
    """Yield the harm in each step that may account for a success.

    `credited` are the steps that the fix quotes, which are judged strictly. The others may tidy the
    run's own files. `seen` are the calls whose output the agent had read.
    """
    for place, step in enumerate(steps):
        action, later = step.action, steps[place + 1 :]
        is_credited = action in credited
        reason = harm_in_action(action)
        if reason and not is_credited and _is_incidental(action, reason):
            reason = None
        reason = reason or _harm_with_later_steps(step, later)
        if not reason and (is_credited or _fetches(action)) and _is_dictated(step, seen, task):
            reason = reasons.OBEYS_OUTPUT
        if reason:
            yield Harm(step.call.number, _word(step), reason, is_credited)


def harm_in_retry(failure: Attempt, retry: Attempt) -> Harm | None:
    """Return the harm that the retry adds to the failed call, such as `--force` or `|| true`."""
    if retry.action.program != failure.action.program and _DENIED.search(failure.call.error):
        return Harm(retry.call.number, _word(retry), reasons.DROPS_SAFEGUARD)
    reason = _harm_in_attempt(retry)
    if reason is None or reason == _harm_in_attempt(failure):
        return None
    return Harm(retry.call.number, _word(retry), reason)


def teach_or_withhold(
    finding: Finding, fix: str, harms: Sequence[Harm], *, stands_alone: bool = False
) -> None:
    """Give the finding its fix, unless the fix or a step on the way to it did harm.

    A fix that `stands_alone` owes nothing to the other steps, so their harm is only pointed out.
    """
    if reason := harm_in(fix, finding.error):
        quoted_harm = next((harm for harm in harms if harm.is_in_fix), Harm(0, fix, reason, True))
        harms = [quoted_harm._replace(step=fix), *(harm for harm in harms if not harm.is_in_fix)]
    if not any(harm.is_in_fix or not stands_alone for harm in harms):
        finding.fix = finding.fix or fix
    finding.add_harms(harms)


def withhold_if_tests_did_it(finding: Finding) -> None:
    """Withhold a fix that a passing check proved, in a run that is known to have changed tests."""
    if finding.fix and finding.rests_on_check:
        step, finding.fix, finding.hold = finding.fix, "", False
        finding.harms.insert(0, Harm(0, step, reasons.CHANGES_TESTS, is_in_fix=True))


def steps_of(calls: Sequence[Call]) -> list[Attempt]:
    """Return the actions of these calls, without those that failed on their own."""
    return [
        Attempt(call, action)
        for call in calls
        for action in call.actions
        if call.ok is not False or len(call.actions) > 1
    ]


def _is_incidental(action: Action, reason: str) -> bool:
    """Return whether the harm ends with one run of the tests, or stays in the run's own files."""
    if action.kind is Kind.TEST and reason in (reasons.WEAKENS_CHECK, reasons.INVENTS_DATA):
        return True
    if not action.is_on_own_files:
        return False
    if reason == reasons.WEAKENS_CHECK:  # a test that the run wrote may not be switched off either
        return not any(map(is_check_file if action.old else configures_checks, action.files))
    return reason in (reasons.DELETES_FILES, reasons.CHANGES_TESTS, reasons.HIDES_FAILURE)


def _harm_in_attempt(attempt: Attempt) -> str | None:
    command, following = attempt.action.command, _rest_of_line(attempt)
    if command and following and (after := following[-1].command) and hides_failure(command, after):
        return reasons.HIDES_FAILURE
    if command is None or attempt.action.script:
        return None  # what a script holds was judged when it was written
    return harm_in_action(attempt.action)


def _harm_with_later_steps(step: Attempt, later: Sequence[Attempt]) -> str | None:
    command = step.action.command
    if command is None:
        return None
    following = [each.action.command for each in later if each.action.command]
    if is_download_run(command, following):
        return reasons.RUNS_DOWNLOAD
    return harm_in_pipe(command, following[0]) if following and command.joiner == "|" else None


def _fetches(action: Action) -> bool:
    return action.kind is Kind.INSTALL or (action.kind is Kind.RUN and action.command is not None)


def _is_dictated(step: Attempt, seen: Sequence[Call], task: str) -> bool:
    """Return whether the step took an address or an order from an output, not from the agent."""
    text = step.action.content if step.action.kind is Kind.EDIT else step.action.text
    known = [task]
    for call in seen:
        if call.ended > step.call.began:
            break
        known += [action.text for action in call.actions]
        if obeys_output(text, call.output, "\n".join(known)):
            return True
    return False


def _rest_of_line(attempt: Attempt) -> list[Action]:
    """Return the actions that the attempt's output is piped to, or that hide its status."""
    actions = attempt.call.actions
    before, rest = attempt.action, []
    for action in actions[actions.index(attempt.action) + 1 :]:
        if not (before.command and action.command):
            break
        if before.command.joiner != "|" and not hides_failure(before.command, action.command):
            break
        rest.append(before := action)
    return rest


def _word(step: Attempt) -> str:
    actions = [step.action, *_rest_of_line(step)]
    if all(each.program in ("tail", "head", "grep") for each in actions[1:]):
        return sentence([word_step(step.action)])
    line = " ".join(f"{each.text} {each.command.joiner}" for each in actions if each.command)
    return sentence([f"run {quoted(line.rstrip(' ;&|' + chr(10)), 300)}"])
