// Builds the dashboards with Grafana's Foundation SDK: npm install --no-package-lock && node build.js
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const sdk = (part) => createRequire(import.meta.url)(`@grafana/grafana-foundation-sdk/${part}`);
const { DashboardBuilder, DatasourceVariableBuilder } = sdk("dashboard");
const { DataqueryBuilder } = sdk("prometheus");

const source = { type: "prometheus", uid: "${datasource}" };
// Workers count episodes and steps too, with role="worker"; the coordinator counts each just once.
const rate = (name, labels = "") => `rate(optswarm_${name}${labels}[$__rate_interval])`;
const once = '{role=""}';

function panel(kind, title, unit, description, queries) {
  const sizes = { stat: [6, 4], timeseries: [12, 8], bargauge: [12, 9] };
  const built = new (sdk(kind).PanelBuilder)()
    .title(title).description(description).unit(unit).datasource(source)
    .span(sizes[kind][0]).height(sizes[kind][1]);
  Object.entries(queries).forEach(([legend, expr], i) => {
    const query = new DataqueryBuilder().expr(expr).legendFormat(legend).refId("ABCD"[i]);
    built.withTarget(kind === "timeseries" ? query.range() : query.instant());
  });
  if (kind !== "timeseries") built.colorScheme(new (sdk("dashboard").FieldColorBuilder)().mode("fixed").fixedColor("blue"));
  return kind === "bargauge" ? built.orientation("horizontal") : built;
}

function write(name, title, panels) {
  const dashboard = new DashboardBuilder(title)
    .uid(`optswarm-${name}`).tags(["optswarm"]).refresh("10s").time({ from: "now-1h", to: "now" })
    .withVariable(new DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"));
  panels.forEach((arguments_, i) => dashboard.withPanel(panel(...arguments_).id(i + 1)));
  writeFileSync(new URL(`${name}.json`, import.meta.url), `${JSON.stringify(dashboard.build(), null, 2)}\n`);
}

write("search", "optswarm: search", [
  ["stat", "Running jobs", "short", "Jobs that have not ended.", { jobs: 'sum(optswarm_jobs{state="running"})' }],
  ["stat", "Finished jobs", "short", "Jobs that can be fetched.", { jobs: 'sum(optswarm_jobs{state="finished"})' }],
  ["stat", "Mean gain", "percentunit", "How much smaller the running jobs' programs are so far.", { gain: "1 - 1 / avg(optswarm_job_best_ratio)" }],
  ["stat", "Episodes", "short", "Finished in this time range.", { episodes: `sum(increase(optswarm_episodes_total${once}[$__range]))` }],
  ["stat", "Bytes saved", "bytes", "By checked results in this time range.", { saved: "sum(increase(optswarm_bytes_saved_total[$__range]))" }],
  ["stat", "Wrong choices", "short", "That the behaviour check took back in this time range. Each left a reproducer under crashes/.",
    { rejected: "sum(increase(optswarm_miscompiles_total[$__range]))" }],
  ["stat", "Fleet busy", "percentunit", "The share of slots that hold work now.", { busy: "sum(optswarm_busy_slots) / sum(optswarm_slots)" }],
  ["timeseries", "Gain over time", "percentunit", "Saved against the baseline, by running job. A flat line means that more time buys little.",
    { "{{job_id}}": "1 - 1 / max by (job_id) (optswarm_job_best_ratio)" }],
  ["timeseries", "Cache hits", "percentunit", "Answers that needed no pass or code generation.",
    { "{{cache}}": `sum by (cache) (${rate("cache_hits_total")}) / (sum by (cache) (${rate("cache_hits_total")} + ${rate("cache_misses_total")}) > 0)` }],
  ["bargauge", "Best passes", "short", "Bytes or instructions that adding each pass saved, in this time range.",
    { "{{pass}}": "topk(10, sum by (pass) (increase(optswarm_pass_gain_total[$__range])))" }],
  ["bargauge", "Dearest passes", "s", "Where the sandboxes' time went, in this time range.",
    { "{{pass}}": "topk(10, sum by (pass) (increase(optswarm_pass_seconds_total[$__range])))" }],
  ["bargauge", "Found in the memory", "short", "Functions of new searches, by what earlier jobs had left for them, in this time range.",
    { "{{match}}": "sum by (match) (increase(optswarm_memory_functions_total[$__range]))" }],
  ["bargauge", "Taken back", "short", "Functions and choices that each check took back, in this time range. Each left a note in its job's results.",
    { "{{check}}": "sum by (check) (increase(optswarm_taken_back_total[$__range]))" }],
  ["stat", "Rules found", "short", "Rules for shorter machine code that searches have mined, or taken from the memory, in this time range.",
    { rules: "sum(increase(optswarm_rules_found_total[$__range]))" }],
]);

write("fleet", "optswarm: fleet", [
  ["stat", "Workers", "short", "Joined to the coordinator.", { workers: "sum(optswarm_workers)" }],
  ["stat", "Slots", "short", "Sandboxes that can run at once.", { slots: "sum(optswarm_slots)" }],
  ["stat", "Queued", "short", "Episodes that wait for a slot.", { queued: "sum(optswarm_queued_episodes)" }],
  ["stat", "Open sessions", "short", "Held by learning agents.", { sessions: `sum(optswarm_sessions_open${once})` }],
  ["timeseries", "Throughput", "ops", "Steps a second, and those of them for which no pass had to run.",
    { steps: `sum(${rate("steps_total", once)})`, remembered: `sum(${rate("remembered_steps_total")})` }],
  ["timeseries", "Use", "percentunit", "The share of slots at work. If it stays low, submit more programs or run fewer workers.",
    { busy: `sum(${rate("worker_busy_seconds_total")}) / sum(optswarm_worker_slots)` }],
  ["timeseries", "Faults", "ops", "Lost workers' leases, sandboxes that died, and sessions whose clients vanished.",
    { "leases expired": `sum(${rate("leases_expired_total")})`, "sandboxes: {{cause}}": `sum by (cause) (${rate("sandbox_crashes_total")})`,
      "sessions leaked": `sum(${rate("sessions_leaked_total")})`, "failed saves": `sum(${rate("store_errors_total")})` }],
  ["timeseries", "Memory", "bytes", "The largest daemon, and the largest sandbox.",
    { daemon: "max(optswarm_resident_memory_bytes)", sandbox: "max(optswarm_sandbox_memory_bytes)" }],
  ["timeseries", "Coordinator latency", "s", "The 99th percentile of saves and of API requests.",
    { save: `histogram_quantile(0.99, sum by (le) (${rate("store_duration_seconds_bucket")}))`,
      request: `histogram_quantile(0.99, sum by (le) (${rate("request_duration_seconds_bucket")}))` }],
  ["timeseries", "Sandbox starts", "ops", "After a crash, after growing large, and for each final check.", { starts: `sum(${rate("sandbox_starts_total")})` }],
  ["timeseries", "Slots wanted", "short", "While more are wanted than there are, more workers would end jobs sooner.",
    { wanted: "sum(optswarm_wanted_slots)", joined: "sum(optswarm_slots)" }],
  ["timeseries", "Memory across jobs", "bytes", "Its size on the coordinator's disk. At the limit, its oldest entries go.",
    { stored: "sum(optswarm_memory_stored_bytes)", limit: "sum(optswarm_memory_limit_bytes)" }],
]);
