#pragma once

#include <optional>
#include <vector>

#include "model/action.h"
#include "model/facts.h"
#include "model/gpu_layout.h"
#include "predict/nccl_settings.h"

namespace allclear::predict {

// `ranks` is 0 if not known.
GpuLayout gpu_layout(const HostFacts& facts, const Settings& settings, NcclVersion version, int ranks);

// The GPUs of the layout, without their pairs.
std::vector<GpuDevice> job_gpus(const HostFacts& facts, const Settings& settings);
// Between two PCI addresses.
Distance pci_distance(const HostFacts& facts, const std::string& a, const std::string& b);

// The same from each of several GPUs, which it looks up once.
class GpuDistances {
 public:
  GpuDistances(const HostFacts& facts, const std::vector<GpuDevice>& gpus);
  std::vector<Distance> to(const std::string& address) const;

 private:
  const Platform* platform_;
  std::vector<const PciDevice*> gpus_;
};

// NCCL_P2P_LEVEL or NCCL_NET_GDR_LEVEL; absent if NCCL would ignore its value.
std::optional<Distance> level_of(const Settings& settings, std::string_view name);
// The greatest distance at which RCCL uses peer access.
Distance rccl_p2p_level(const HostFacts& facts, const Settings& settings);
bool is_geforce(const HostFacts& facts, const GpuDevice& gpu);

// The highest P2P level at which NCCL uses peer access for none of these pairs.
Assignment narrowest_setting(const std::vector<GpuPair>& avoided);

// The bridges above a device, nearest first.
std::vector<const PciDevice*> bridges_above(const Platform& platform, const std::string& address);
// The bridges that peer traffic crosses between two devices, from both ends.
std::vector<const PciDevice*> bridges_between(const Platform& platform, const std::string& a,
                                              const std::string& b);

// Null if the driver did not describe it.
const Gpu* gpu_info(const HostFacts& facts, const GpuDevice& gpu);

}  // namespace allclear::predict
