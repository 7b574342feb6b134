#pragma once

#include "analysis/rule_context.h"
#include "engine/assessment.h"

namespace allclear::engine {

// Owns the analyses that a RuleContext refers to.
struct HostAnalyses {
  explicit HostAnalyses(const Evidence& evidence) : cluster(evidence) {}

  const Cluster cluster;
  const TcpRoutes routes{cluster};
  const Network network{routes};
  const std::vector<GpuHost> gpus = gpu_hosts(cluster);
  const Verbs verbs{cluster, gpus};
  const RuleContext ctx{cluster, network, gpus, verbs};
};

// The `check` rule of each selected cause, and how far each could do its work.
Diagnosis run_checks(const RuleContext& ctx, const Selection& selection);

// Marks as needed and skipped what no single rule knows to be missing: hardware that allclear does not
// model, hosts that did not answer, and a selection under which nothing ran.
void mark_untested_needs(const RuleContext& ctx, const Selection& selection, Diagnosis& diagnosis);
HostIds absent_hosts(const Evidence& evidence);

}  // namespace allclear::engine
