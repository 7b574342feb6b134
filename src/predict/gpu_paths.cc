#include "predict/gpu_paths.h"

#include <cstdlib>

#include "base/containers.h"
#include "predict/amd_gpus.h"
#include "predict/nccl_topology.h"
#include "predict/visible_devices.h"

namespace allclear::predict {
namespace {

std::vector<GpuDevice> all_gpus(const HostFacts& facts) {
  constexpr size_t kMaxGpus = 128;
  std::vector<GpuDevice> gpus;
  if (facts.amd) {
    gpus = amd_gpus(facts);
  } else if (facts.gpu_inventory.state == GpuInventory::State::ok || !facts.platform) {
    gpus = mapped(facts.gpu_inventory.gpus, [](const Gpu& gpu) {
      return GpuDevice{gpu.index, gpu.address, gpu.name};
    });
  } else {
    const GpuVendor& vendor = facts.gpu_vendor();
    for (const PciDevice& device : facts.platform->pci) {
      // Under another driver, it belongs to a virtual machine or to the desktop.
      if (!device.driver.empty() && device.driver != vendor.kernel_driver) continue;
      if (!device.is_gpu() || device.vendor != kNvidiaVendor) continue;
      gpus.push_back(
          {static_cast<int>(gpus.size()), device.address, sformat("{} {:04x}", vendor.name, device.device)});
    }
  }
  if (gpus.size() > kMaxGpus) gpus.resize(kMaxGpus);
  return gpus;
}

// Broadcom's large switches present themselves as two levels, which NCCL fuses into one.
bool is_inner_level(const PciDevice& inner, const PciDevice& outer) {
  constexpr int kBroadcom = 0x1000;
  constexpr int kGen4Switch = 0xc010;
  constexpr int kGen5Switch = 0xc030;
  // The top digit of the subsystem id gives the level.
  const auto is = [](const PciDevice& bridge, int model, int level) {
    return bridge.vendor == kBroadcom && bridge.subsystem_vendor == kBroadcom && bridge.device == model &&
           bridge.subsystem_device >> 12 == level;
  };
  return (is(inner, kGen4Switch, 0xa) && is(outer, kGen4Switch, 0xa)) ||
         (is(inner, kGen5Switch, 1) && is(outer, kGen5Switch, 0));
}

// NCCL climbs two bridges at a time, so a switch is known by its upstream port.
std::vector<const PciDevice*> switches_above(const Platform& platform, const std::string& address) {
  const auto bridges = bridges_above(platform, address);
  std::vector<const PciDevice*> switches;
  for (size_t i = 1; i < bridges.size(); i += 2) {
    if (i + 2 >= bridges.size() || !is_inner_level(*bridges[i], *bridges[i + 2]))
      switches.push_back(bridges[i]);
  }
  return switches;
}

Distance distance_between(const Platform& platform, const PciDevice* a, const PciDevice* b) {
  if (a == nullptr || b == nullptr) return Distance::phb;
  // Most pairs are under different host bridges, which saves the walk up from each.
  if (a->host_bridge == b->host_bridge || a->host_bridge.empty() || b->host_bridge.empty()) {
    const auto above_a = switches_above(platform, a->address);
    const auto above_b = switches_above(platform, b->address);
    if (!above_a.empty() && !above_b.empty() && above_a.back() == above_b.back())
      return above_a[0] == above_b[0] ? Distance::pix : Distance::pxb;
  }
  return a->numa_node != b->numa_node ? Distance::sys : Distance::phb;
}

bool connected_by_nvlink(const HostFacts& facts, const GpuDevice& a, const GpuDevice& b) {
  const Gpu* gpu_a = gpu_info(facts, a);
  const Gpu* gpu_b = gpu_info(facts, b);
  if (gpu_a == nullptr || gpu_b == nullptr) return facts.platform && facts.platform->has_nvswitch();
  return (gpu_a->is_on_nvswitch() && gpu_b->is_on_nvswitch()) ||
         any_of(gpu_a->nvlinks, [&](const NvLink& link) { return link.active && link.remote == b.address; });
}

Distance bus_distance(const HostFacts& facts, const GpuDevice& a, const GpuDevice& b) {
  return distance_in_topology_file(facts, a.address, b.address)
      .value_or(pci_distance(facts, a.address, b.address));
}

Distance distance(const HostFacts& facts, const Settings& settings, const std::vector<GpuDevice>& gpus,
                  const GpuDevice& a, const GpuDevice& b) {
  if (connected_by_nvlink(facts, a, b)) return Distance::nvl;
  const bool relays = number_of(settings, "NCCL_NVB_DISABLE", 0) == 0;
  const bool relayed = relays && any_of(gpus, [&](const GpuDevice& via) {
                         return via.visible && &via != &a && &via != &b &&
                                connected_by_nvlink(facts, a, via) && connected_by_nvlink(facts, via, b);
                       });
  return relayed ? Distance::nvb : bus_distance(facts, a, b);
}

// The greatest distance at which NCCL uses peer access.
Distance p2p_level(const HostFacts& facts, const Settings& settings, NcclVersion version,
                   size_t gpus_in_job) {
  if (number_of(settings, "NCCL_P2P_DISABLE", 0) == 1) return Distance::loc;
  if (const auto level = level_of(settings, "NCCL_P2P_LEVEL")) return *level;
  const std::string cpu = facts.platform ? facts.platform->cpu_vendor : "";
  if (cpu == "amd") return version < NcclVersion(2, 23) || gpus_in_job <= 2 ? Distance::sys : Distance::pxb;
  return cpu == "intel" && version < NcclVersion(2, 9, 6) ? Distance::phb : Distance::pxb;
}

bool has_peer_access(const HostFacts& facts, const GpuDevice& a, const GpuDevice& b, Distance apart) {
  const Gpu* gpu = gpu_info(facts, a);
  if (gpu == nullptr) return !is_geforce(facts, a) && !is_geforce(facts, b);
  return apart == Distance::nvb || (!gpu->mig && contains(gpu->peers, b.index));
}

std::vector<GpuPair> amd_pairs(const HostFacts& facts, const Settings& settings,
                               const std::vector<GpuDevice>& gpus) {
  const Distance level = rccl_p2p_level(facts, settings);
  const auto nodes = mapped(gpus, [&](const GpuDevice& gpu) { return &kfd_gpu(facts, gpu); });
  std::vector<GpuPair> pairs;
  for (int from = 0; from < std::ssize(gpus); ++from) {
    for (int to = 0; to < std::ssize(gpus); ++to) {
      if (from == to || !gpus[from].visible || !gpus[to].visible) continue;
      GpuPair pair{.from = from, .to = to, .over_xgmi = contains(nodes[from]->xgmi_peers, nodes[to]->node)};
      pair.distance = pair.over_xgmi ? Distance::nvl : bus_distance(facts, gpus[from], gpus[to]);
      if (!pair.over_xgmi &&
          (!contains(nodes[from]->pcie_peers, nodes[to]->node) || has_small_bar(facts, gpus[to]))) {
        pair.state = PairState::no_access;
      } else if (pair.distance <= level) {
        pair.path = pair.over_xgmi ? GpuPath::xgmi : GpuPath::pcie_peer;
      }
      pairs.push_back(pair);
    }
  }
  return pairs;
}

}  // namespace

Distance pci_distance(const HostFacts& facts, const std::string& a, const std::string& b) {
  if (!facts.platform) return Distance::sys;
  return distance_between(*facts.platform, facts.platform->find(a), facts.platform->find(b));
}

GpuDistances::GpuDistances(const HostFacts& facts, const std::vector<GpuDevice>& gpus)
    : platform_(facts.platform ? &*facts.platform : nullptr), gpus_(mapped(gpus, [&](const GpuDevice& gpu) {
        return platform_ != nullptr ? platform_->find(gpu.address) : nullptr;
      })) {}

std::vector<Distance> GpuDistances::to(const std::string& address) const {
  if (platform_ == nullptr) return std::vector(gpus_.size(), Distance::sys);
  const PciDevice* device = platform_->find(address);
  return mapped(gpus_, [&](const PciDevice* gpu) { return distance_between(*platform_, gpu, device); });
}

// Used where NVML cannot say. The larger GeForces of the 30, 40 and 50 series have no peer access over PCIe.
bool is_geforce(const HostFacts& facts, const GpuDevice& gpu) {
  constexpr std::array kDevices{0x2203, 0x2204, 0x2206, 0x2208, 0x2684, 0x2704, 0x2b85, 0x2c02};
  const PciDevice* device = facts.platform ? facts.platform->find(gpu.address) : nullptr;
  return device != nullptr && contains(kDevices, device->device);
}

Distance rccl_p2p_level(const HostFacts& facts, const Settings& settings) {
  if (number_of(settings, "NCCL_P2P_DISABLE", 0) == 1) return Distance::loc;
  const std::string named = text_of(settings, "NCCL_P2P_LEVEL");
  if (named == "XGMI") return Distance::nvl;
  if (const auto level = level_of(settings, "NCCL_P2P_LEVEL"); level && named != "NVL") return *level;
  const std::string cpu = facts.platform ? facts.platform->cpu_vendor : "";
  return cpu == "intel" || cpu == "arm" || cpu == "zhaoxin" ? Distance::pxb : Distance::sys;
}

std::optional<Distance> level_of(const Settings& settings, std::string_view name) {
  const std::string level = text_of(settings, name);
  for (int number = 0; number <= static_cast<int>(Distance::sys); ++number) {
    if (level == name_of(static_cast<Distance>(number))) return static_cast<Distance>(number);
  }
  if (!level.empty() && level[0] >= '0' && level[0] <= '9') {
    constexpr std::array kByNumber{Distance::loc, Distance::pix, Distance::pxb, Distance::phb, Distance::sys};
    return kByNumber[std::min<size_t>(std::strtoul(level.c_str(), nullptr, 0), kByNumber.size() - 1)];
  }
  return std::nullopt;
}

std::vector<GpuDevice> job_gpus(const HostFacts& facts, const Settings& settings) {
  auto gpus = all_gpus(facts);
  for (GpuDevice& gpu : gpus) gpu.visible = false;
  for (const int position : visible_devices(facts, settings, gpus).positions) gpus[position].visible = true;
  return gpus;
}

const Gpu* gpu_info(const HostFacts& facts, const GpuDevice& gpu) {
  return find_first(facts.gpu_inventory.gpus,
                    [&](const Gpu& each) { return each.index == gpu.index && each.address == gpu.address; });
}

std::vector<const PciDevice*> bridges_above(const Platform& platform, const std::string& address) {
  constexpr size_t kMaxDepth = 32;  // a snapshot may hold a loop
  std::vector<const PciDevice*> bridges;
  bridges.reserve(kMaxDepth);
  const PciDevice* device = platform.find(address);
  while (device != nullptr && bridges.size() < kMaxDepth) {
    device = platform.find(device->parent);
    if (device != nullptr) bridges.push_back(device);
  }
  return bridges;
}

std::vector<const PciDevice*> bridges_between(const Platform& platform, const std::string& a,
                                              const std::string& b) {
  const auto above_a = bridges_above(platform, a);
  const auto above_b = bridges_above(platform, b);
  auto bridges = filtered(above_a, [&](const PciDevice* bridge) { return !contains(above_b, bridge); });
  append(bridges, filtered(above_b, [&](const PciDevice* bridge) { return !contains(above_a, bridge); }));
  return bridges;
}

GpuLayout gpu_layout(const HostFacts& facts, const Settings& settings, NcclVersion version, int ranks) {
  GpuLayout layout{job_gpus(facts, settings)};
  if (facts.amd) {
    layout.pairs = amd_pairs(facts, settings, layout.devices);
    return layout;
  }
  const size_t visible = std::ranges::count_if(layout.devices, &GpuDevice::visible);
  const Distance level =
      p2p_level(facts, settings, version, ranks > 0 ? std::min<size_t>(ranks, visible) : visible);

  layout.pairs.reserve(visible * visible);
  for (int from = 0; from < std::ssize(layout.devices); ++from) {
    for (int to = 0; to < std::ssize(layout.devices); ++to) {
      const GpuDevice& a = layout.devices[from];
      const GpuDevice& b = layout.devices[to];
      if (from == to || !a.visible || !b.visible) continue;
      GpuPair pair{from, to, distance(facts, settings, layout.devices, a, b)};
      if (!has_peer_access(facts, a, b, pair.distance)) {
        pair.state = PairState::no_access;
      } else if (pair.distance <= level) {
        pair.path = pair.distance <= Distance::nvb ? GpuPath::nvlink : GpuPath::pcie_peer;
      }
      layout.pairs.push_back(pair);
    }
  }
  return layout;
}

Assignment narrowest_setting(const std::vector<GpuPair>& avoided) {
  Distance nearest = Distance::sys;
  for (const GpuPair& pair : avoided) nearest = std::min(nearest, pair.distance);
  if (nearest == Distance::nvl) return {"NCCL_P2P_DISABLE", "1"};
  if (nearest <= Distance::pix) return {"NCCL_P2P_LEVEL", "NVL"};
  if (nearest == Distance::pxb) return {"NCCL_P2P_LEVEL", "PIX"};
  return {"NCCL_P2P_LEVEL", nearest == Distance::phb ? "PXB" : "PHB"};
}

}  // namespace allclear::predict
