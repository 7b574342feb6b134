#pragma once

#include <string>

#include "os/descriptor.h"

// A process that removes a job's ports library once the agent and every process of the job are gone. Until
// then any of them may start a program that loads it.
namespace allclear::apply {

inline constexpr const char* kCleanerFlag = "--remove-library";

// It takes the agent to be gone when the descriptor is closed.
os::Descriptor start_library_cleaner(const std::string& id, const std::string& library);
void serve_as_library_cleaner();

}  // namespace allclear::apply
