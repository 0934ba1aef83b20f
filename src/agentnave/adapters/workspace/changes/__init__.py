"""Finds `changed_files` by comparing a Git work tree before and after a run."""

from agentnave.adapters.workspace.changes.tracker import GitChangeTracker

__all__ = ["GitChangeTracker"]
