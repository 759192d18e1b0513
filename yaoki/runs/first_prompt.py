"""What a run is given before its agent starts."""

from yaoki.memory.ledger.guard import begin_run
from yaoki.memory.recall.hints import prepare_hints
from yaoki.memory.recall.lessons import lesson_line, lessons_block
from yaoki.memory.recall.search import lessons_for
from yaoki.runs import handover
from yaoki.runs.run import Run
from yaoki.runs.store.record import RunFolder
from yaoki.traces.events import Lesson
from yaoki.traces.files import open_trace
from yaoki.util.errors import InputError
from yaoki.util.text import counted

_LIMITS_ALWAYS_SHOWN = ("startup_s", "model_s", "tool_s", "run_s")


def announce(run: Run) -> None:
    record = run.record
    run.save()
    run.say(f"Run {record.run_id}: {record.task}, on {record.agent}.")
    shown = (
        f"{name} {origin}"
        for name, origin in record.limits.items()
        if name in _LIMITS_ALWAYS_SHOWN or not origin.endswith("default")
    )
    run.say(f"Limits: {'; '.join(shown)}.")


def prompt_with_lessons(run: Run) -> str:
    """The lessons, then the task. A ledger that cannot be read does not cost the night."""
    job = run.job
    try:
        begin_run(run.project, run.record.run_id)
        lessons = lessons_for(run.project, task=run.record.task, prompt=job.prompt, tags=job.tags)
        prepare_hints(run.project, run.folder.state_dir)
    except (InputError, OSError) as error:
        run.note(f"No lessons were given, because the ledger could not be used: {error}")
        return job.prompt
    run.record.injected = [run.redactor.fields(lesson.as_json()) for lesson in lessons]
    run.say(f"{counted(len(lessons), 'lesson')} from earlier runs{':' if lessons else '.'}")
    for lesson in lessons:
        run.recorder.record_once_started(Lesson(id=lesson.id, text=lesson_line(lesson)))
        run.say(f"- {lesson_line(lesson)}")
    return handover.opening(run.redactor.text(lessons_block(lessons)), job.prompt)


def resumption_note(run: Run) -> str:
    """For a resumed run, the snapshot of the runs that it carries on. Otherwise empty."""
    earlier = []
    run_id = run.record.resumed_from
    while run_id and (record := (folder := RunFolder.of(run.project, run_id)).load()):
        earlier.append((folder, record))
        run_id = record.resumed_from
    for folder, record in reversed(earlier):
        try:
            for event in open_trace(folder.trace_file).events():
                run.recorder.worklog.observe(event)
        except InputError:
            run.note(f"Run {record.run_id} left no trace to carry on from.")
    return handover.resumption(earlier[0][1].reason, run.recorder.worklog) if earlier else ""
