#pragma once

#include "analysis/rule_context.h"
#include "engine/assessment.h"

namespace allclear::engine {

// Owns the analyses of paths that a RuleContext refers to.
struct PathAnalyses {
  PathAnalyses(const Cluster& cluster, const std::vector<GpuHost>& gpus)
      : routes(cluster), network(routes), verbs(cluster, gpus), ctx{cluster, network, gpus, verbs} {}

  const TcpRoutes routes;
  const Network network;
  const Verbs verbs;
  const RuleContext ctx;
};

// The `check` rule of each selected cause, and how far each could do its work.
Diagnosis run_checks(const RuleContext& ctx, const Selection& selection);

// Marks as needed and skipped what no single rule knows to be missing: hardware that allclear does not
// model, hosts that did not answer, and a selection under which nothing ran.
void mark_untested_needs(const RuleContext& ctx, const Selection& selection, Diagnosis& diagnosis);
HostIds absent_hosts(const Evidence& evidence);

}  // namespace allclear::engine
