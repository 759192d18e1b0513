import gzip
import json
import subprocess
import sys

import pytest

from tests.support import json_lines
from tests.watch.script import Script
from yaoki.cli.main import main
from yaoki.config.limits import Limits
from yaoki.traces.events import Intervention
from yaoki.traces.formats import open_trace
from yaoki.watch.judge import Judge
from yaoki.watch.replay import replay_events


@pytest.fixture
def hung():
    """A call of 100 s, and then a model that says nothing for an hour."""
    run = Script()
    run.call("make", "boom", 2, takes=100)
    run.reply("Sorry.", after=3600)
    return run


def save(run, path):
    text = "".join(f"{event.model_dump_json()}\n" for event in run.events)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return str(path)


def moments(capsys, *arguments):
    assert main(["replay", "--json", *arguments]) == 0
    (report,) = json_lines(capsys.readouterr().out)
    return [found["at_s"] for found in report["interventions"]]


def test_one_silence_is_reported_once_at_the_moment_it_fell_due(hung):
    (found,) = hung.replay().interventions
    assert (found.mode, found.call, found.at_s) == ("stalled", 1, 382)
    assert "60 min" in found.evidence


def test_a_recorded_intervention_only_resets_the_state():
    run = Script()
    for _ in range(3):
        for _ in range(5):
            run.call("ls", "a")
        run.add(Intervention, mode="looping", tier=1)
    assert run.stops() == []


def test_a_bad_file_does_not_stop_the_others(hung, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("not a trace")
    good = save(hung, tmp_path / "trace.gz")
    status = main(["replay", "--json", f"{tmp_path}/notes.txt", f"{tmp_path}/absent", good])
    printed = capsys.readouterr()
    (report,) = json_lines(printed.out)
    assert status == 2
    assert "notes.txt" in printed.err
    assert "absent" in printed.err
    assert (report["trace"], report["format"]) == (good, "yaoki")
    assert (report["calls"], report["failed_calls"]) == (1, 1)
    assert report["interventions"][0].keys() == {"mode", "call", "at_s", "evidence"}


def test_an_option_beats_the_job_which_beats_the_trace(hung, project, capsys):
    hung.events[0].limits = {"model_s": 10, "tool_s": "soon", "future_s": 1}
    trace = save(hung, project.root / "trace")
    project.settings_file.write_text('[jobs.a]\nprompt = "Go."\nlimits.model_s = 20\n')
    job = ["--job", "a", "--project", str(project.root)]
    assert moments(capsys, trace) == [112]
    assert moments(capsys, trace, *job) == [122]
    assert moments(capsys, trace, *job, "--model-s", "30", "--tools.Bash", "50") == [52, 132]


@pytest.mark.parametrize("option", [["--model-s", "0"], ["--tool-s", "nan"], ["--job", "absent"]])
def test_a_bad_option_is_refused(option, hung, project, capsys):
    trace = save(hung, project.root / "trace")
    assert main(["replay", trace, "--project", str(project.root), *option]) == 2
    assert not capsys.readouterr().out


def test_replay_prints_its_evidence_and_never_loads_prefect(hung, tmp_path):
    code = (
        "import sys; from yaoki.cli.main import main; main(); assert 'prefect' not in sys.modules"
    )
    command = [sys.executable, "-P", "-c", code, "replay", save(hung, tmp_path / "trace")]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "stalled at call 1, 382 s in: The model" in printed


def test_real_loops_are_caught_and_real_work_is_left_alone(corpus):
    for line in (corpus / "runs.jsonl").read_text(encoding="utf-8").splitlines():
        run = json.loads(line)
        if run["outcome"] != "pass" and not run["repetition"]:
            continue
        report = replay_events(open_trace(corpus / run["file"]).events(), Judge(Limits()))
        calls = [found.call for found in report.interventions]
        if run["repetition"] == "loop":
            assert 0 <= calls[0] - run["loop_from_call"] <= 10, run["file"]
        else:
            assert not calls, run["file"]
