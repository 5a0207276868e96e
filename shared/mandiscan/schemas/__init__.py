"""The shapes of options, results and errors. This package imports nothing else of ours."""
