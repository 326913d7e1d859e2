#pragma once

#include <string>

#include "proto/api.pb.h"
#include "proto/versions.h"
#include "system/units.h"

namespace optswarm {

/// Shows on stderr how a job is going: a live bar on a terminal, and otherwise plain lines.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(const pb::JobStatus& job);
  void show_loading(size_t loaded, size_t inputs);

 private:
  void show(double done, const std::string& words);

  bool terminal_;
  TimePoint started_ = Clock::now();
  TimePoint next_line_ = started_ + 1s;
};

}  // namespace optswarm
