"""Hooks that give a project's interactive sessions the lessons, and observe them when they end."""
