"""`yaoki init`."""

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say
from yaoki.config.project import Project
from yaoki.ops.scaffold import scaffold

_NEXT = """
Next:
  yaoki doctor    checks the jobs in yaoki.toml, and their schedules in prefect.yaml
  yaoki up        starts Prefect, and runs each job in prefect.yaml at 02:00"""


def init(*, project: ProjectOption = HERE, json: JsonFlag = False) -> None:
    """Write yaoki.toml, prefect.yaml and an empty ledger. No file is overwritten."""
    project.expanduser().mkdir(parents=True, exist_ok=True)
    for path, result in scaffold(Project.at(project)):
        if json:
            print_json({"file": str(path), "result": result})
        else:
            say(f"{path.name}: {result}")
    if not json:
        say(_NEXT)
