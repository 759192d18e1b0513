"""A Prefect flow that runs two jobs, and chooses the second by how the first went.

Try it in a project whose yaoki.toml has the jobs `upgrade`, `release` and `triage`:

    python flow.py
"""

from prefect import flow

import yaoki


@flow
def nightly(project: str = ".") -> str:
    upgrade = yaoki.run("upgrade", project=project)
    next_job = "release" if upgrade.verified else "triage"
    second = yaoki.run(next_job, project=project)
    return f"upgrade: {upgrade.outcome}; {next_job}: {second.outcome}"


if __name__ == "__main__":
    print(nightly())
