#pragma once

#include <string_view>

namespace allclear::ingest {

// What the form of a line says, whichever program wrote it.
enum class Trouble {
  none,
  error,    // it is logged as one, and the program may go on
  failure,  // an exception, a fatal check, a signal or a failed exit
};

Trouble trouble_in(std::string_view line);

}  // namespace allclear::ingest
