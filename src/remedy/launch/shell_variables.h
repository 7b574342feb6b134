#pragma once

#include "remedy/launch/launch.h"

// Which of the caller's exported variables the ranks get.
namespace allclear::remedy {

// All but those that describe this machine or login, and those that look like secrets. Those that the check
// has read already are taken from `job`, since a setting may have replaced them.
Environment forwarded_variables(const Environment& shell, const Job& job);

// The exported ones that look like secrets, and that -e does not name.
Strings exported_secrets(const Launch& launch);
// Those of them that only some ranks would have, and so none gets.
Strings withheld_secrets(const Launch& launch);

// Whether a printed command may hold this value. The rest are taken by name from the shell that runs it.
bool may_print(const Launch& launch, const std::string& name, const std::string& value);

}  // namespace allclear::remedy
