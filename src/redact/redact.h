#pragma once

#include "model/evidence.h"

namespace allclear::redact {

// Replaces names, addresses and identifiers, each with one alias wherever it stands, so that the rules find
// what they found before. Aliases are numbers in order of appearance: nothing can be worked back from them.
void redact(Evidence& evidence);

}  // namespace allclear::redact
