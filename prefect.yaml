# `yaoki up` deploys this. Or, with a server and a worker of your own:
#   prefect work-pool create yaoki --type process
#   prefect deploy --all

# Workers run in a temporary folder, so each deployment is told where this project is.
build:
  - prefect.deployments.steps.run_shell_script:
      id: project
      script: pwd -P
      stream_output: false
pull: []

definitions:
  # Where yaoki.toml sets `timezone`, yaoki uses that in place of this.
  timezone: &project_timezone UTC

deployments:
  - name: yaoki-nightly
    description: Runs the job `nightly` from yaoki.toml, and recovers the agent if it stops.
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki}
    parameters:
      project: "{{ project.stdout }}"
      job: nightly
    schedules:
      - cron: "0 2 * * *"
        timezone: *project_timezone

  - name: adhoc
    description: Runs an agent on demand. Give `job` (a name in yaoki.toml), `prompt`, or both.
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki}
    parameters:
      project: "{{ project.stdout }}"
    schedules: []

  - name: yaoki
    description: Archives old failure records, and reports whether failures come back.
    entrypoint: yaoki.flows.monthly:monthly
    work_pool: {name: yaoki}
    parameters:
      project: "{{ project.stdout }}"
    schedules:
      - cron: "0 5 1 * *"
        timezone: *project_timezone
