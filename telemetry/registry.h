#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>

namespace optswarm {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;

/// A process's metrics. Names get "optswarm_" before them. Thread-safe.
class Registry {
 public:
  explicit Registry(const std::string& compiler);

  Family<Counter>& counters(const std::string& name, const std::string& help);
  Family<Gauge>& gauges(const std::string& name, const std::string& help);
  Counter& counter(const std::string& name, const std::string& help) {
    return counters(name, help).Add({});
  }
  Gauge& gauge(const std::string& name, const std::string& help) {
    return gauges(name, help).Add({});
  }
  /// For seconds, from a tenth of a millisecond up.
  Histogram& latency(const std::string& name, const std::string& help);

  /// In Prometheus's text format.
  std::string scrape();

 private:
  prometheus::Registry registry_;
  Gauge& memory_;
  Gauge& descriptors_;
  Counter& cpu_;
};

/// Brings a counter up to a total that is kept elsewhere.
void raise_to(Counter& counter, double total);

}  // namespace optswarm
