#pragma once

#include "cli/options.h"
#include "model/job.h"

namespace allclear::cli {

// Reads --env-file and then -e into the job.
Result<void> read_given_variables(const Options& options, Job& job);

// Takes the values of -e out of what `ps` shows for this process.
void hide_given_values(int count, char** arguments);

}  // namespace allclear::cli
