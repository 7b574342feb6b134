#pragma once

#include <optional>

#include "model/rdma_layout.h"
#include "predict/nccl_interfaces.h"
#include "predict/stacks/gloo.h"
#include "predict/stacks/open_mpi.h"

namespace allclear::predict {

// What each library will do on one host.
struct HostPrediction {
  Environment environment;  // the job's, on this host
  std::optional<NcclVersion> nccl_version;
  Settings settings;
  NcclInterfaces nccl;
  // NCCL's version is unknown, and some older one would bootstrap on another interface.
  bool depends_on_version = false;
  GlooInterfaces gloo;
  MpiInterfaces mpi;
  RdmaLayout rdma;
  std::vector<GpuDevice> gpus;
  // On the PCI bus, from each of `gpus` to each RDMA device of the facts.
  std::vector<std::vector<Distance>> hca_distances;

  NcclVersion release() const { return nccl_version.value_or(kNewestNccl); }
};

HostPrediction for_host(const HostFacts& facts, const Job& job);

}  // namespace allclear::predict
