// Installed under this name too, for programs that include it.
#pragma once

#include "search/module_planners.h"
