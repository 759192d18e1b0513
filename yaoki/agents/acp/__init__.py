"""Programs that speak the Agent Client Protocol (ACP). A child process is their client."""
