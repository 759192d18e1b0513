"""What `up` hands to `prefect deploy`. test_up.py runs that command too."""

import yaml

from tests.upgrade.support import RELEASE
from yaoki.ops.deployments import deployments_file
from yaoki.server import deploy


def test_a_file_of_the_first_release_gets_descriptions_and_keeps_the_users_own(
    project, server, monkeypatch
):
    document = yaml.safe_load((RELEASE / "project" / "prefect.yaml").read_text())
    document["deployments"][0]["description"] = "Mine."
    document["deployments"].append({"name": "own", "entrypoint": "flows.py:own"})
    deployments_file(project).write_text(yaml.safe_dump(document))
    handed = []
    monkeypatch.setattr(deploy, "_run_prefect_deploy", lambda *given: handed.append(given[-1]))
    deploy.deploy(project, {})
    mine, *ours, own = [entry.get("description") for entry in handed[0]["deployments"]]
    assert (mine, own) == ("Mine.", None)
    expected = ["`sync`", "`deploy`", "`backup`", "on demand", "Archives", "digest"]
    for text, words in zip(ours, expected, strict=True):
        assert words in text
