#pragma once

#include <string>
#include <string_view>

#include "model/evidence.h"

// A report or a snapshot holds a variable's value only if a rule reads it, and otherwise the name alone.
namespace allclear::secrets {

bool may_show(const std::string& name, std::string_view value);

// Each replaces the values that may not be shown with kWithheld.
void withhold_values(Environment& environment);
void withhold_values(HostFacts& facts);
// These also take the credentials out of what the user typed and what the hosts said.
void withhold_values(Job& job);
void withhold_values(Evidence& evidence);

}  // namespace allclear::secrets
