#pragma once

#include "analysis/gpu/gpu_host.h"
#include "analysis/rdma/hca_readiness.h"
#include "analysis/rdma/stack_links.h"

namespace allclear::analysis {

// A link tried again with its buffer in GPU memory.
struct GpuLink {
  const Link* link = nullptr;
  Port port;  // the end that uses GPU memory
  GpuDevice gpu;
  const RdmaResult* result = nullptr;

  bool failed() const {
    return result != nullptr && result->outcome != RdmaOutcome::intact &&
           result->outcome != RdmaOutcome::unsupported;
  }
};

// The cluster's InfiniBand and RoCE: the links that NCCL would use, their results, and the next tests.
class Verbs {
 public:
  Verbs(const Cluster& cluster, const std::vector<GpuHost>& gpus);
  Verbs(const Verbs&) = delete;
  Verbs& operator=(const Verbs&) = delete;

  // The tests that would tell more. `planned` is from plan_links, which no result changes.
  static std::vector<RdmaTest> wanted_for(const Cluster& cluster, const std::vector<GpuHost>& gpus,
                                          const std::vector<Link>& planned);

  Links links_with(CauseId cause) const;
  // Whether an HCA that the job needs on this host failed a readiness stage.
  bool has_hca_failure(HostId host) const;
  // NCCL would use the port, but it has no peer here, so only its facts can be judged.
  bool is_used_without_link(const Port& port) const;

  std::vector<HcaFailure> hca_failures;
  std::vector<Link> links;
  std::vector<GpuLink> gpu_links;
  std::vector<StackLink> stack_links;

 private:
  // Joins the links with their results, and judges none.
  Verbs(const Cluster& cluster, const std::vector<GpuHost>& gpus, std::vector<Link> planned);

  // If the test has not run, adds it to `wanted_` and returns null.
  const RdmaResult* result_of(const RdmaTest& test);
  const RdmaResult* confirmed(const RdmaTest& retry, const RdmaResult* result);
  void sample(Link& link);
  void find_working_variants();
  void try_gpu_memory(const GpuHost& host, const RailResults& rails);

  std::vector<RdmaTest> wanted_;
  using DoneAtTarget = std::pair<HostId, const Done<RdmaTest, RdmaResult>*>;
  std::vector<std::vector<DoneAtTarget>> done_;  // by sender, and sorted
};

}  // namespace allclear::analysis
