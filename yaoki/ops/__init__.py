"""Setting a project up, its schedules, and the morning's account. No Prefect."""
