#pragma once

#include "cluster/investigate.h"
#include "supervise/supervise.h"

// What `run` shares with `run --follow` and `run --stop`.
namespace allclear::cli {

supervise::Cluster cluster_of(cluster::Fleet& fleet, const cluster::Investigation& investigation, bool quiet);
int exit_status(const supervise::Outcome& outcome);

}  // namespace allclear::cli
