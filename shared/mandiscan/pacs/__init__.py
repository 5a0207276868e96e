"""What a PACS sends, and what is sent back. `hooks` joins this folder to every change of a case.

- In, by order of use: `transfers`, `arrivals`, `triage` (or `skipped`), `series`, `open_series`, `closing`.
  `members` and `groups` are what is remembered of the instances.
- Whose image it is: `conflicts`, `moves`, `rejections`, `settlements`.
- Out: `destinations`, `deliveries`, `notices`, `probes`.
- Fetched from an archive: `sources`, `archives`, `screenings`, `screened_results`.
"""
