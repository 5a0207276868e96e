"""Cases and their revisions: records, search and retention."""
