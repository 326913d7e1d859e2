#include "proto/versions.h"

namespace optswarm {

const char* release() { return OPTSWARM_VERSION; }

}  // namespace optswarm
