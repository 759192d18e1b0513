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

deployments:
  - name: yaoki-nightly
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki}
    parameters:
      project: "{{ project.stdout }}"
      job: nightly
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

  - name: adhoc
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki}
    parameters:
      project: "{{ project.stdout }}"
    schedules: []

  - name: yaoki
    entrypoint: yaoki.flows.monthly:monthly
    work_pool: {name: yaoki}
    parameters:
      project: "{{ project.stdout }}"
    schedules:
      - cron: "0 5 1 * *"
        timezone: UTC
