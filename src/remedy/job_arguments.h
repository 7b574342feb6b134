#pragma once

#include "model/evidence.h"

namespace allclear::remedy {

// The options that name these hosts and this job again: -H, --master, --for and -e.
Strings job_arguments(const Evidence& evidence);

}  // namespace allclear::remedy
