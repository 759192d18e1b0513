"""The pre-task: past failures go to the head of the prompt."""

from yaoki.runs.first_prompt import prompt_with_lessons
from yaoki.runs.run import Run
from yaoki.tasks.step import step


@step("inject lessons")
def inject(run: Run) -> str:
    return prompt_with_lessons(run)
