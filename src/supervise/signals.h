#pragma once

#include <optional>
#include <string>

namespace allclear::supervise {

// From now on, the signals that are meant for a job are noted, and do not end this program.
void note_signals();
// The next that has come, if any.
std::optional<int> take_signal();
// Whether this process had a terminal when it began to note them, and has lost it.
bool has_lost_terminal();

std::string signal_name(int number);

}  // namespace allclear::supervise
