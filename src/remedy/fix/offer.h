#pragma once

#include "model/evidence.h"
#include "model/findings.h"

namespace allclear::remedy {

// Makes `allclear fix` the lasting remedy of a finding that it can fix.
void offer_fix(const Evidence& evidence, Finding& finding);
bool is_offer(const Remedy& remedy);

}  // namespace allclear::remedy
