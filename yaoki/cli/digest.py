"""`yaoki digest`."""

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say, warn
from yaoki.config.project import Project
from yaoki.ops.digest import compose_digest, send_digest
from yaoki.server.connection import deployment_api


def digest(*, send: bool = False, project: ProjectOption = HERE, json: JsonFlag = False) -> None:
    """Sum up the night in one message, with the next command for each job.

    To get it each morning, uncomment its entry in prefect.yaml.

    Parameters
    ----------
    send
        Also send it to `notify` in yaoki.toml.
    """
    folder = Project.at(project)
    with deployment_api(folder) as api:
        title, body = compose_digest(folder, api)
    if json:
        print_json({"title": title, "body": body})
    else:
        say(f"{title}\n\n{body}")
    if send:
        send_digest(folder, title, body)
        warn("It was sent.")
