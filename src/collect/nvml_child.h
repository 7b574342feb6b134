#pragma once

#include "model/facts.h"
#include "os/files.h"
#include "os/system.h"

namespace allclear::collect {

// Whether the job would find the library. It is not loaded.
bool has_nvml(const os::Root& root, const Environment& environment);
// Asks in a child process, and keeps what that had learnt if it hangs or crashes.
// CUDA is started only if that is allowed, and the job's GPU indices cannot be read without it.
GpuInventory ask_nvml(const Environment& environment, bool may_start_cuda, os::Time deadline);

}  // namespace allclear::collect
