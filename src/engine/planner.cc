#include "engine/planner.h"

#include "analysis/efa/libfabric_paths.h"
#include "analysis/name_and_ssh_tests.h"
#include "analysis/nvlink/imex_domains.h"
#include "engine/bench/benchmark.h"
#include "engine/host_assessment.h"

namespace allclear::engine {

struct ExperimentPlanner::Cache {
  Cache(const Evidence& evidence, ptrdiff_t hosts) : reached(hosts), cluster(evidence), routes(cluster) {}

  const ptrdiff_t reached;
  const Cluster cluster;
  const size_t lookups = cluster.evidence.names.size();
  const TcpRoutes routes;
  bool tcp_is_complete = false;
  std::optional<std::vector<Link>> links;
  std::vector<GpuHost> gpus;
  size_t gpu_results = 0;  // how many went into `gpus`
};

ExperimentPlanner::ExperimentPlanner(const Evidence& evidence, const Selection& selection)
    : evidence_(evidence), selection_(selection) {}
ExperimentPlanner::~ExperimentPlanner() = default;

Wanted ExperimentPlanner::network_tests() {
  Wanted tests;
  if (selection_.needs(kTraffic) && !cache_->tcp_is_complete) tests = Network::wanted_for(cache_->routes);
  if (!selection_.needs(kPortSearch))
    std::erase_if(tests.tcp, [](const TcpTest& test) { return test.purpose == TcpPurpose::search; });
  cache_->tcp_is_complete = tests.empty();
  if (selection_.needs(kNames)) tests.names = name_tests(cache_->cluster);
  return tests;
}

Wanted ExperimentPlanner::device_tests() {
  const Cluster& cluster = cache_->cluster;
  if (cache_->gpus.empty() || cache_->gpu_results != evidence_.gpu.size()) cache_->gpus = gpu_hosts(cluster);
  cache_->gpu_results = evidence_.gpu.size();
  Wanted tests;
  if (selection_.needs(kRdmaTraffic)) {
    if (!cache_->links) cache_->links = plan_links(cluster);
    tests.rdma = Verbs::wanted_for(cluster, cache_->gpus, *cache_->links);
    append(tests.rdma, wanted_libfabric_tests(cluster));
  }
  if (selection_.needs(kProbe | kProbeIfPossible)) {
    for (const GpuHost& host : cache_->gpus) {
      if (auto test = host.wanted_test()) tests.gpu.push_back(std::move(*test));
    }
  }
  if (tests.gpu.empty() && selection_.includes(CauseId::nvlink_imex))
    ImexDomains(cluster, cache_->gpus).add_wanted(tests);
  if (selection_.needs(kLogins)) tests.ssh = ssh_tests(cluster);
  return tests;
}

Wanted ExperimentPlanner::next() {
  if (evidence_.job.passive) return {};
  const auto reached = std::ranges::count(evidence_.hosts, AgentStatus::ok,
                                          [](const Host& host) { return host.agent.status; });
  // The paths of torchrun's c10d rendezvous follow from what its names resolve to.
  const bool has_new_names =
      cache_ && cache_->lookups != evidence_.names.size() && cache_->cluster.checks(predict::c10d_stack);
  if (!cache_ || cache_->reached != reached || has_new_names)
    cache_ = std::make_unique<Cache>(evidence_, reached);
  if (Wanted tests = network_tests(); !tests.empty()) return tests;
  // GPUs, RDMA and logins are slow to fail, so they wait until the paths are known.
  if (Wanted tests = device_tests(); !tests.empty()) return tests;
  if (!Benchmark::is_asked_for(evidence_.job)) return {};
  const Network network(cache_->routes);
  const Verbs verbs(cache_->cluster, cache_->gpus);
  const RuleContext ctx{cache_->cluster, network, cache_->gpus, verbs};
  return Benchmark(ctx, selection_, run_checks(ctx, selection_).findings).wanted();
}

}  // namespace allclear::engine
