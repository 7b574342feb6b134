#pragma once

#include <optional>
#include <vector>

#include "diagnose/network/lane.h"

// Another network that joins every host, for when the libraries' own choice fails.
namespace allclear::diagnose {

// The most promising first.
std::vector<Lane> possible_detours(const Cluster& cluster);

void want_detour(const Cluster& cluster, const Lane& detour, const PathLog& log, Wanted& wanted);
bool detour_works(const Lane& detour, const PathLog& log);

// The settings that move these roles onto the detour. It cites its experiment only if `tried`.
std::optional<Remedy> detour_remedy(const Cluster& cluster, const Lane& detour, const PathLog& log,
                                    const Roles& roles, bool tried);

}  // namespace allclear::diagnose
