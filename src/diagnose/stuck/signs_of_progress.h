#pragma once

#include "diagnose/stuck/scene.h"

namespace allclear::diagnose::stuck {

// What shows that the job got on between the two samples; empty if nothing does. Processor time does not,
// since a rank that waits in NCCL spins.
std::string sign_of_progress(const Scene& scene);

}  // namespace allclear::diagnose::stuck
