# Example alert rules for Prometheus. Scrape /metrics with a key of the clinic `default`, as the job `mandiscan`.
groups:
  - name: mandiscan
    rules:
      - alert: MandiscanDown
        expr: up{job="mandiscan"} == 0
        for: 5m
        annotations:
          summary: The API, its Redis or its storage does not answer, or the key has expired.

      - alert: MandiscanNoWorker
        expr: mandiscan_workers == 0
        for: 5m
        annotations:
          summary: No worker is ready, so nothing is analysed or delivered.

      - alert: MandiscanQueueSlow
        expr: mandiscan_oldest_waiting_seconds > 900
        for: 10m
        annotations:
          summary: A job has waited for more than 15 minutes in the queue {{ $labels.queue }}.

      - alert: MandiscanDeliveriesFailing
        expr: mandiscan_deliveries_failing > 0
        for: 15m
        annotations:
          summary: Reports of {{ $labels.clinic }} do not reach {{ $labels.destination }}.

      - alert: MandiscanScreeningFailing
        expr: mandiscan_screenings_failing > 0
        for: 30m
        annotations:
          summary: A screening of {{ $labels.clinic }} cannot use the archive {{ $labels.source }}.

      - alert: MandiscanInternalErrors
        # The second part catches the first error, with which a series begins.
        expr: >-
          increase(mandiscan_analyses_total{outcome=~"internal_error|worker_lost"}[1h]) > 0
          or (mandiscan_analyses_total{outcome=~"internal_error|worker_lost"}
          unless mandiscan_analyses_total offset 1h)
        annotations:
          summary: An analysis ended as {{ $labels.outcome }}.

      # Set the shares of the next two from your own first months.
      - alert: MandiscanManyNotMeasured
        expr: >-
          sum by (kind) (increase(mandiscan_analyses_total{outcome!="succeeded"}[1d]))
          / (sum by (kind) (increase(mandiscan_analyses_total[1d])) >= 20) > 0.25
        annotations:
          summary: More than a quarter of a day's {{ $labels.kind }} images were not measured.

      - alert: MandiscanVerdictsShifted
        expr: >-
          sum by (verdict) (increase(mandiscan_verdicts_total{kind="panoramic", verdict=~"low_bmd_suspected|inconclusive"}[7d]))
          / ignoring (verdict) group_left () (sum(increase(mandiscan_verdicts_total{kind="panoramic"}[7d])) >= 50) > 0.5
        annotations:
          summary: More than half of a week's verdicts are {{ $labels.verdict }}. Check the units' scales.

      - alert: MandiscanRequestsRefused
        expr: sum by (reason) (increase(mandiscan_refused_requests_total[15m])) > 100
        annotations:
          summary: Many requests are refused as {{ $labels.reason }}. The audit trail says from where.

      - alert: MandiscanDiskLow
        expr: mandiscan_storage_free_bytes < 10e9
        for: 10m
        annotations:
          summary: The storage disk has less than 10 GB left.
