#pragma once

#include "model/evidence.h"
#include "model/findings.h"

namespace allclear::remedy {

// Makes `allclear fix` the lasting remedy of a finding that it can fix. Where that turns on what only root
// can read, it is offered as a way to look.
void offer_fix(const Evidence& evidence, Finding& finding);
bool is_offer(const Remedy& remedy);

}  // namespace allclear::remedy
