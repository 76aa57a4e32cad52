# Example alerts for Prometheus. Every `serve` reports the same gauges, hence the `max`.
groups:
  - name: feedback-desk
    rules:
      - alert: DeskIsNotScraped
        expr: max(up{job="feedback-desk"}) == 0 or absent(up{job="feedback-desk"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No `serve` answers, or none reaches the database.

      - alert: DeskHasNoWorker
        expr: max(feedback_desk_workers) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Nothing is resumed, sent or expired.

      - alert: DeskHasNoScheduler
        expr: max(feedback_desk_schedulers) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No deadline is met, and nothing is retried.

      - alert: DeskAnswerIsUndelivered
        expr: max by (project) (feedback_desk_oldest_undelivered_answer_seconds) > 900
        labels: {severity: page}
        annotations:
          summary: A graph in {{ $labels.project }} has no resumer, or a delivery is flagged.

      - alert: DeskDeliveryIsFlagged
        expr: max by (project) (feedback_desk_flagged_deliveries) > 0
        labels: {severity: ticket}
        annotations:
          summary: A delivery in {{ $labels.project }} waits for someone to retry or dismiss it.

      - alert: DeskRequestIsNeglected
        expr: max by (project) (feedback_desk_oldest_pending_request_seconds) > 86400
        labels: {severity: ticket}
        annotations:
          summary: An agent in {{ $labels.project }} has waited a day for a reviewer.

      - alert: DeskOutboxIsBehind
        expr: max by (project, lane) (feedback_desk_outbox_age_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The lane {{ $labels.lane }} of {{ $labels.project }} is down, or the broker is.

      - alert: DeskSendHasFailed
        expr: max by (project, channel) (feedback_desk_failing_sends{state="failed"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: Something for {{ $labels.channel }} will not be sent until an admin acts.

      - alert: DeskHandlerHasFailed
        expr: max by (project, handler) (feedback_desk_failing_handlers{state="failed"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: The handler {{ $labels.handler }} has given up on an event.

      - alert: DeskCallsFail
        expr: |
          sum(rate(feedback_desk_http_requests_total{status=~"5..", route!="/readyz"}[5m]))
            / sum(rate(feedback_desk_http_requests_total{route!~"/healthz|/readyz"}[5m])) > 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: More than 2% of calls fail.

      - alert: DeskIsSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le, route) (rate(feedback_desk_http_request_seconds_bucket[5m]))) > 2
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: One call in a hundred to {{ $labels.route }} takes over two seconds.
