"""A project's folder and its yaoki.toml: settings, jobs and limits."""
