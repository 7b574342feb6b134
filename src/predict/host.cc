#include "predict/host.h"

#include "base/containers.h"
#include "predict/gpu_paths.h"
#include "predict/rdma_layout.h"

namespace allclear::predict {

HostPrediction for_host(const HostFacts& facts, const Job& job) {
  HostPrediction host{.environment = job.over(facts.environment), .nccl_version = job.nccl_version};
  if (!host.nccl_version && !facts.nccl_libraries.empty())
    host.nccl_version = facts.nccl_libraries[0].version;
  host.settings = nccl_settings(facts, host.environment, host.release());
  host.nccl = nccl_interfaces(facts, host.settings, host.release());

  const auto label = [](const NcclInterfaces& chosen) {
    return chosen.bootstrap ? chosen.bootstrap->label : "";
  };
  const auto chooses_another = [&](NcclVersion version) {
    const Settings settings = nccl_settings(facts, host.environment, version);
    return label(nccl_interfaces(facts, settings, version)) != label(host.nccl);
  };
  host.depends_on_version = !host.nccl_version && any_of(distinct_nccl_versions(), chooses_another);
  host.gloo = gloo_interfaces(facts, host.environment);
  host.mpi = mpi_interfaces(facts, host.environment);
  host.rdma = rdma_layout(facts, host.settings, host.release(), job.from_tree);
  host.gpus = job_gpus(facts, host.settings);
  const GpuDistances distances(facts, host.gpus);
  host.hca_distances =
      mapped(facts.rdma.devices, [&](const RdmaDevice& device) { return distances.to(device.address); });
  return host;
}

}  // namespace allclear::predict
