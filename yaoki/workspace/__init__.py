"""The files that an agent works on: a git worktree, protected files, and a backlog."""
