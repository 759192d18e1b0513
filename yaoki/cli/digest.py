"""`yaoki digest`."""

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say, warn
from yaoki.config.project import Project
from yaoki.ops.digest import compose_digest, send_digest


def digest(*, send: bool = False, project: ProjectOption = HERE, json: JsonFlag = False) -> None:
    """Sum up the night in one message, with the next command for each job.

    To get it each morning, take the comment marks off its entry in prefect.yaml.

    Parameters
    ----------
    send
        Also send it to `notify` in yaoki.toml.
    """
    folder = Project.at(project)
    title, body = compose_digest(folder)
    if json:
        print_json({"title": title, "body": body})
    else:
        say(f"{title}\n\n{body}")
    if send:
        send_digest(folder, title, body)
        warn("It was sent.")
