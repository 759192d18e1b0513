# Schedules for the jobs in yaoki.toml. `yaoki up` deploys this file, and again when it changes.
# Keep prompts out of it: Prefect erases what stands in double braces.

# Workers run in a temporary folder, so each deployment is told where this project is.
build:
  - prefect.deployments.steps.run_shell_script:
      id: project
      script: pwd -P
      stream_output: false
pull: []

deployments:
  # One entry for each job that runs at night. For another, copy one and change its name and job.
  - name: "site-build"
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki, work_queue_name: "site"}
    parameters:
      project: "{{ project.stdout }}"
      job: "build"
    schedules:
      - cron: "0 2 * * *"
        timezone: "Asia/Tokyo"

  - name: "site-sync"
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki, work_queue_name: "site"}
    parameters:
      project: "{{ project.stdout }}"
      job: "sync"
    schedules:
      - cron: "0 2 * * *"
        timezone: "Asia/Tokyo"

  - name: "site-deploy"
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki, work_queue_name: "site"}
    parameters:
      project: "{{ project.stdout }}"
      job: "deploy"
    schedules:
      - cron: "0 2 * * *"
        timezone: "Asia/Tokyo"

  - name: "site-backup"
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki, work_queue_name: "site"}
    parameters:
      project: "{{ project.stdout }}"
      job: "backup"
    schedules:
      - cron: "0 2 * * *"
        timezone: "Asia/Tokyo"

  # prefect deployment run agent-run/adhoc -p job=NAME, or -p prompt=TEXT
  - name: "adhoc"
    entrypoint: yaoki.flows.agent_run:agent_run
    work_pool: {name: yaoki, work_queue_name: "site"}
    parameters:
      project: "{{ project.stdout }}"
    schedules: []

  # Archives old records, and reports whether failures come back.
  - name: "site"
    entrypoint: yaoki.flows.monthly:monthly
    work_pool: {name: yaoki, work_queue_name: "site"}
    parameters:
      project: "{{ project.stdout }}"
    schedules:
      - cron: "0 5 1 * *"
        timezone: "Asia/Tokyo"

  # One message each morning, to `notify` in yaoki.toml.
  - name: "site"
    entrypoint: yaoki.flows.digest:digest
    work_pool: {name: yaoki, work_queue_name: "site"}
    parameters:
      project: "{{ project.stdout }}"
    schedules:
      - cron: "0 7 * * *"
        timezone: "Asia/Tokyo"
