# promtool test rules alerts_test.yml: each alert is quiet at first, and then fires.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'optswarm_workers', values: 1x9 0x50 }
      - { series: 'optswarm_queued_episodes', values: 5x60 }
    alert_rule_test:
      - { alertname: OptswarmNoWorkers, eval_time: 12m, exp_alerts: [] }
      - alertname: OptswarmNoWorkers
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "Work is queued, and no worker has joined." }
  - interval: 1m
    input_series:
      - { series: 'optswarm_episodes_total', values: 0+10x10 100x50 }
      - { series: 'optswarm_jobs{state="running"}', values: 1x60 }
      - { series: 'optswarm_workers', values: 2x60 }
    alert_rule_test:
      - { alertname: OptswarmJobStalled, eval_time: 20m, exp_alerts: [] }
      - alertname: OptswarmJobStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A job is running and there are workers, but no episode ends." }
  - interval: 1m
    input_series:
      - { series: 'optswarm_sessions_leaked_total', values: 0x10 3x50 }
    alert_rule_test:
      - { alertname: OptswarmSessionsLeaking, eval_time: 5m, exp_alerts: [] }
      - alertname: OptswarmSessionsLeaking
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Clients vanish without ending their sessions." }
  - interval: 1m
    input_series:
      - { series: 'optswarm_episodes_total', values: 0+100x60 }
      - { series: 'optswarm_episode_crashes_total', values: 0+1x20 40+20x40 }
    alert_rule_test:
      - { alertname: OptswarmCrashRate, eval_time: 20m, exp_alerts: [] }
      - alertname: OptswarmCrashRate
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "More than 5% of episodes end in a crash." }
  - interval: 1m
    input_series:
      - { series: 'optswarm_store_errors_total', values: 0x10 1+60x50 }
    alert_rule_test:
      - { alertname: OptswarmStoreFailing, eval_time: 5m, exp_alerts: [] }
      - alertname: OptswarmStoreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "The coordinator cannot save." }
  - interval: 1m
    input_series:
      - { series: 'optswarm_workers_in_trouble', values: 0x10 1x50 }
      - { series: 'optswarm_worker_troubles_total', values: 0x10 1x50 }
    alert_rule_test:
      - { alertname: OptswarmWorkerInTrouble, eval_time: 14m, exp_alerts: [] }
      - alertname: OptswarmWorkerInTrouble
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A worker cannot do its work, as when its disk is full." }
  - interval: 1m
    input_series:
      - { series: 'optswarm_workers_in_trouble', values: 0x60 }
      - { series: 'optswarm_worker_troubles_total', values: 0x10 1+1x50 }
    alert_rule_test:
      - { alertname: OptswarmWorkerInTrouble, eval_time: 14m, exp_alerts: [] }
      - alertname: OptswarmWorkerInTrouble
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A worker cannot do its work, as when its disk is full." }
  - interval: 1m
    input_series:
      - { series: 'optswarm_memory_errors_total', values: 0x10 1x50 }
    alert_rule_test:
      - { alertname: OptswarmMemoryFailing, eval_time: 5m, exp_alerts: [] }
      - alertname: OptswarmMemoryFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "The memory across jobs is damaged, or cannot be written." }
      - { alertname: OptswarmMemoryFailing, eval_time: 40m, exp_alerts: [] }
