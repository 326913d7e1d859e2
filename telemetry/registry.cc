#include "telemetry/registry.h"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>

#include "proto/versions.h"
#include "system/resources.h"

namespace optswarm {

Registry::Registry(const std::string& compiler)
    : memory_(gauge("resident_memory_bytes",
                    "Resident memory of this process, without its sandboxes.")),
      descriptors_(gauge("open_descriptors", "Open files and sockets of this process.")),
      cpu_(counter("cpu_seconds_total", "CPU time of this process, without its sandboxes.")) {
  gauges("build_info", "The versions of this process.")
      .Add({{"version", release()}, {"compiler", compiler}})
      .Set(1);
}

Family<Counter>& Registry::counters(const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name("optswarm_" + name).Help(help).Register(registry_);
}

Family<Gauge>& Registry::gauges(const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name("optswarm_" + name).Help(help).Register(registry_);
}

Histogram& Registry::latency(const std::string& name, const std::string& help) {
  return prometheus::BuildHistogram()
      .Name("optswarm_" + name)
      .Help(help)
      .Register(registry_)
      .Add({}, Histogram::BucketBoundaries{1e-4, 5e-4, 0.002, 0.01, 0.05, 0.25, 1, 5});
}

std::string Registry::scrape() {
  std::error_code unused;
  memory_.Set(static_cast<double>(resident_bytes(getpid())));
  descriptors_.Set(
      static_cast<double>(std::distance(fs::directory_iterator("/proc/self/fd", unused), {})));
  raise_to(cpu_, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  return prometheus::TextSerializer().Serialize(registry_.Collect());
}

void raise_to(Counter& counter, double total) { counter.Increment(total - counter.Value()); }

}  // namespace optswarm
