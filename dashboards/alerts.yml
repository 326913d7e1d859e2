# docs/operating.md says what to do about each.
groups:
  - name: optswarm
    rules:
      - alert: OptswarmNoWorkers
        expr: optswarm_workers == 0 and optswarm_queued_episodes > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Work is queued, and no worker has joined." }
      - alert: OptswarmJobStalled
        expr: >-
          increase(optswarm_episodes_total{role=""}[15m]) == 0
          and ignoring (state) optswarm_jobs{state="running"} > 0
          and optswarm_workers > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "A job is running and there are workers, but no episode ends." }
      - alert: OptswarmSessionsLeaking
        expr: increase(optswarm_sessions_leaked_total[30m]) > 0
        labels: { severity: warning }
        annotations: { summary: "Clients vanish without ending their sessions." }
      - alert: OptswarmCrashRate
        expr: >-
          rate(optswarm_episode_crashes_total[10m]) / rate(optswarm_episodes_total{role=""}[10m]) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "More than 5% of episodes end in a crash." }
      - alert: OptswarmStoreFailing
        expr: increase(optswarm_store_errors_total[5m]) > 0
        labels: { severity: critical }
        annotations: { summary: "The coordinator cannot save." }
      - alert: OptswarmWorkerInTrouble
        expr: optswarm_workers_in_trouble > 0 or increase(optswarm_worker_troubles_total[10m]) > 3
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A worker cannot do its work, as when its disk is full." }
      - alert: OptswarmMemoryFailing
        expr: increase(optswarm_memory_errors_total[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: "The memory across jobs is damaged, or cannot be written." }
