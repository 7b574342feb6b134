#include "predict/ceilings.h"

#include <bit>

#include "base/containers.h"
#include "predict/gpu_paths.h"

namespace allclear::predict {
namespace {

// The share of a PCIe link that is left after packet headers and acknowledgements.
constexpr double kPayloadShare = 0.87;

bool is_guest(const HostFacts& facts) { return facts.platform && facts.platform->virtual_machine == true; }

// NCCL's own figures for the payload of one link (src/graph/topo.h).
double nvlink_gigabytes_per_s(int compute_capability) {
  if (compute_capability >= kBlackwell) return 40.1;
  if (compute_capability >= kHopper) return 20.6;
  constexpr int kConsumerAmpere = 86;
  constexpr int kPascalMajor = 6;
  if (compute_capability == kConsumerAmpere) return 12;
  return compute_capability / 10 == kPascalMajor ? 18 : 20;
}

Ceiling wire_ceiling(int megabits, std::string_view what) {
  constexpr int64_t kBytesPerMegabit = 125'000;
  return {megabits * kBytesPerMegabit, sformat("{} of {:g} Gb/s", what, megabits / 1000.0)};
}

bool uses_8b10b(int megatransfers) { return megatransfers <= 5000; }

}  // namespace

std::vector<PcieLink> pcie_links(const Platform& platform, const std::string& address) {
  auto chain = bridges_above(platform, address);
  chain.insert(chain.begin(), platform.find(address));
  std::vector<PcieLink> links;
  // Every second step is inside a switch, and is not a link.
  for (size_t i = 0; i + 1 < chain.size(); i += 2) links.push_back({chain[i], chain[i + 1]});
  return links;
}

int64_t pcie_bytes_per_s(int width, int megatransfers) {
  if (width <= 0 || megatransfers <= 0) return 0;
  const double coding_share = uses_8b10b(megatransfers) ? 8.0 / 10 : 128.0 / 130;
  constexpr int kMaxLanes = 32;
  return static_cast<int64_t>(1e6 * megatransfers * std::min(width, kMaxLanes) / 8 * coding_share *
                              kPayloadShare);
}

Ceiling pcie_ceiling(int width, int megatransfers) {
  if (width <= 0 || megatransfers <= 0) return {0, "the PCIe link's rate is unknown"};
  // Generations 1 and 2 run at 2.5 and 5 GT/s. Generation 3 runs at 8 GT/s, and each later one doubles that.
  const int generation = uses_8b10b(megatransfers) ? megatransfers / 2500
                                                   : static_cast<int>(std::bit_width(megatransfers / 2000U));
  return {pcie_bytes_per_s(width, megatransfers),
          sformat("PCIe {} x{}, which is {:g} GT/s a lane, less {} coding and {:.0f}% for packets",
                  generation, width, megatransfers / 1000.0,
                  uses_8b10b(megatransfers) ? "8b/10b" : "128b/130b", 100 * (1 - kPayloadShare))};
}

Ceiling pcie_ceiling(const HostFacts& facts, const std::string& address, const std::string& other) {
  if (is_guest(facts)) return {0, "a virtual machine's PCIe links are made up"};
  Ceiling narrowest = pcie_ceiling(0, 0);
  if (!facts.platform) return narrowest;
  auto links = pcie_links(*facts.platform, address);
  append(links, pcie_links(*facts.platform, other));
  for (const PcieLink& link : links) {
    // Traffic between the two devices does not cross a link that is above both.
    const bool is_shared = std::ranges::count(links, link.device, &PcieLink::device) > 1;
    // An idle GPU lowers its link speed to save power.
    const int speed = link.device->is_gpu() ? link.allowed_speed() : link.device->link_speed;
    if (is_shared || link.device->is_chip_to_chip_gpu()) continue;
    narrowest = narrower(pcie_ceiling(link.device->link_width, speed), narrowest);
  }
  return narrowest;
}

Ceiling nvlink_ceiling(const Gpu& gpu, const Strings& peers) {
  const size_t links = std::ranges::count_if(gpu.nvlinks, [&](const NvLink& link) {
    return link.active && (link.to_switch || contains(peers, link.remote));
  });
  if (links == 0) return {0, "the NVLinks between them are unknown"};
  const double per_link = nvlink_gigabytes_per_s(gpu.compute_capability);
  return {static_cast<int64_t>(1e9 * per_link * static_cast<double>(links)),
          sformat("{} of {:g} GB/s, as NCCL rates them", counted(links, "NVLink"), per_link)};
}

Ceiling interface_ceiling(const HostFacts& facts, const std::string& name) {
  const Interface* interface = facts.interface(name);
  // A veth reports 10 Gb/s and carries any rate. A cloud's NIC reports 100 and carries only its quota.
  if (interface == nullptr || interface->pci.empty() || is_guest(facts))
    return {0, "a virtual interface has no true rate"};
  const bool is_ipoib = any_of(facts.rdma.devices, [&](const RdmaDevice& device) {
    return any_of(device.ports, [&](const RdmaPort& port) {
      return port.interface == name && port.link_layer == LinkLayer::infiniband;
    });
  });
  if (is_ipoib) return {0, "IPoIB carries an unknown part of its port's rate"};
  if (interface->speed_mbit <= 0) return {0, "the interface reports no rate"};
  return narrower(wire_ceiling(interface->speed_mbit, "an interface"), pcie_ceiling(facts, interface->pci));
}

Ceiling port_ceiling(const HostFacts& facts, const std::string& device, int port, const std::string& gpu) {
  const RdmaDevice* hca = facts.rdma.find(device);
  const RdmaPort* info = facts.rdma.port(device, port);
  if (info == nullptr || hca->address.empty()) return {0, "a software adapter has no true rate"};
  if (hca->is_efa()) return {0, "an EFA carries its instance's quota, whatever rate it reports"};
  if (info->rate_mbit <= 0) return {0, "the port reports no rate"};
  return narrower(wire_ceiling(info->rate_mbit, "a port"), pcie_ceiling(facts, hca->address, gpu));
}

Ceiling narrower(const Ceiling& a, const Ceiling& b) {
  return b.bytes_per_s > 0 && (a.bytes_per_s == 0 || b.bytes_per_s < a.bytes_per_s) ? b : a;
}

Ceiling of_both_ends(const Ceiling& a, const Ceiling& b) { return b.bytes_per_s < a.bytes_per_s ? b : a; }

}  // namespace allclear::predict
