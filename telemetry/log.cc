#include "telemetry/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "system/text.h"

namespace optswarm::log {
namespace {

struct Output {
  Output() { logger.set_pattern("%l: %v"); }

  spdlog::logger logger{"optswarm", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::atomic<bool> json{false};
};

Output& output() {
  static Output instance;
  return instance;
}

spdlog::level::level_enum converted(Level level) {
  return static_cast<spdlog::level::level_enum>(level);
}

}  // namespace

void configure(Level least, Format format) {
  spdlog::logger& logger = output().logger;
  logger.set_level(converted(least));
  output().json = format == Format::kJson;
  if (format == Format::kJson) {
    logger.set_pattern(R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%v})",
                       spdlog::pattern_time_type::utc);
  } else if (format == Format::kTimestamped) {
    logger.set_pattern("%Y-%m-%d %T.%e %l: %v");
  } else {
    // On a terminal, a message takes the place of the progress bar.
    logger.set_pattern(isatty(STDERR_FILENO) != 0 ? "\r\033[K%l: %v" : "%l: %v");
  }
}

bool enabled(Level level) { return output().logger.should_log(converted(level)); }

void write(Level level, std::string_view message) {
  const std::string text = valid_utf8(message);
  output().logger.log(converted(level),
                      output().json ? nlohmann::json(text).dump() : replace_all(text, "\033", "?"));
}

}  // namespace optswarm::log
