"""The `mandiscan` command."""
