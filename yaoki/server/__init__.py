"""Prefect's server and workers: finding, starting and deploying to them."""
