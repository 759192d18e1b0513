"""Small helpers that every layer uses: errors, files, locks, size limits and text."""
