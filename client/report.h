#pragma once

#include <string>

#include "client/results.h"

namespace optswarm {

/// report.html: one file, with no script and nothing to fetch.
std::string report_html(const JobResult& result);

}  // namespace optswarm
