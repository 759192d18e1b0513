"""Build what the agent is told first: the lessons, the task, and any run that it carries on."""

from yaoki.memory.ledger.store import begin_run
from yaoki.memory.recall.hints import prepare_hints
from yaoki.memory.recall.lessons import lesson_line, lessons_block
from yaoki.memory.recall.search import lessons_for
from yaoki.runs import handover
from yaoki.runs.run import Run
from yaoki.runs.store.record import RunFolder
from yaoki.traces.events import Lesson
from yaoki.traces.formats import open_trace
from yaoki.util.errors import InputError
from yaoki.util.text import counted

_LIMITS_ALWAYS_SHOWN = ("startup_s", "model_s", "tool_s", "run_s")


def announce(run: Run) -> None:
    record = run.record
    run.writer.say(f"Run {record.run_id}: {record.task}, on {record.agent}.")
    shown = (
        f"{name} {origin}"
        for name, origin in record.limits.items()
        if name in _LIMITS_ALWAYS_SHOWN or not origin.endswith("default")
    )
    run.writer.say(f"Limits: {'; '.join(shown)}.")


def prompt_with_lessons(run: Run) -> str:
    """Return the lessons and then the task. With a ledger that cannot be read, the task alone."""
    job = run.plan.job
    try:
        begin_run(run.plan.project, run.record.run_id)
        lessons = lessons_for(
            run.plan.project,
            task=run.record.task,
            prompt=job.prompt,
            tags=job.tags,
            redactor=run.plan.redactor,
        )
        prepare_hints(run.plan.project, run.folder.state_dir, run.plan.redactor)
    except (InputError, OSError) as error:
        run.writer.note(f"No lessons were given, because the ledger could not be used: {error}")
        return job.prompt
    run.writer.set_lessons(lesson.as_json() for lesson in lessons)
    run.writer.say(f"{counted(len(lessons), 'lesson')} from earlier runs{':' if lessons else '.'}")
    for lesson in lessons:
        run.recorder.record_once_started(Lesson(id=lesson.id, text=lesson_line(lesson)))
        run.writer.say(f"- {lesson_line(lesson)}")
    return handover.opening(run.plan.redactor.text(lessons_block(lessons)), job.prompt)


def resumption_note(run: Run) -> str:
    """Return the hand-over from the runs that this one resumes, if any."""
    earlier = []
    run_id = run.record.resumed_from
    while run_id and (record := (folder := RunFolder.of(run.plan.project, run_id)).load()):
        earlier.append((folder, record))
        run_id = record.resumed_from
    for folder, record in reversed(earlier):
        try:
            for event in open_trace(folder.trace_file).events():
                run.recorder.worklog.observe(event)
        except InputError:
            run.writer.note(f"Run {record.run_id} left no trace to carry on from.")
    return handover.resumption(earlier[0][1].reason, run.recorder.worklog) if earlier else ""
