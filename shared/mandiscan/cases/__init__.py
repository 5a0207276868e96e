"""Cases and their revisions. Read `records`, `histories` and `revisions` first.

- New images: `uploads`, `idempotency`, `submission`. Their analysis as a job: `attempts`, `cautions`.
- A new revision of the same images: `corrections`, `editing`, `changes`, and `calibration` for a whole unit.
- A clinician's part: `reviews`, `stages`, `worklist`, `latest_images`.
- What clients and reports see: `views`, `subjects`, `report_files`.
- What is derived from the records: `search`, `summaries`, `scale_summaries`. `indexing` rebuilds all three.
- Erasure: `retention`.
"""
