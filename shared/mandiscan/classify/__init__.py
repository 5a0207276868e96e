"""From features to a verdict: cut-offs, trained models, and their evaluation."""
