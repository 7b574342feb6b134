#include "predict/nccl_topology.h"

#include "base/containers.h"
#include "predict/nccl_settings.h"

namespace allclear::predict {
namespace {

using ElementKind = TopologyFile::Element::Kind;

constexpr NcclVersion kWidensFusedLinks{2, 28};
// From this version on, NCCL asks NVML for a GPU's link, and widens only the links above a fused device.
constexpr NcclVersion kReadsLinkFromNvml{2, 30, 7};
constexpr int kMbitPerGigabyte = 8000;

// NCCL rates a lane at three quarters of its transfers from generation 3 on, and at 1.5 Gb/s in generation 1.
int lane_rate_mbit(int megatransfers) {
  return megatransfers <= 5000 ? megatransfers * 3 / 5 : megatransfers / 4 * 3;
}

// Broadcom's large switches present themselves as two levels. The top digit of the subsystem id gives the
// level.
int broadcom_generation(const TopologyFile::Element& node, int level) {
  constexpr int kBroadcomVendor = 0x1000;
  if (node.vendor != kBroadcomVendor || node.subsystem_vendor != kBroadcomVendor) return 0;
  const int digit = node.subsystem_device.value_or(0) >> 12;
  if (node.device == 0xc010 && digit == 0xa) return 4;
  return node.device == 0xc030 && digit == level ? 5 : 0;
}

}  // namespace

NcclTopology::NcclTopology(const HostFacts& facts, const TopologyFile* file, NcclVersion version)
    : facts_(facts), version_(version) {
  if (facts.platform) nodes_.reserve(facts.platform->pci.size());
  if (file == nullptr) return;
  for (Node node : file->elements) {
    // A snapshot may hold a loop.
    if (node.above < 0 || node.above >= std::ssize(nodes_) || node.kind == ElementKind::cpu)
      node.above = kNoNode;
    const PciDevice* device = facts.platform ? facts.platform->find(node.name) : nullptr;
    if (node.kind == ElementKind::pci && device != nullptr) fill_from_sysfs(node, *device);
    add(std::move(node));
  }
}

int NcclTopology::add(Node node, bool by_address) {
  const auto comes_later = [&](int other) {
    return by_address && nodes_[other].above == node.above && nodes_[other].kind == ElementKind::pci &&
           nodes_[other].name > node.name;
  };
  const int number = static_cast<int>(nodes_.size());
  order_.insert(std::ranges::find_if(order_, comes_later), number);
  nodes_.push_back(std::move(node));
  return number;
}

std::vector<size_t> NcclTopology::order_key(int node) const {
  auto key = mapped(chain(node),
                    [&](int step) -> size_t { return std::ranges::find(order_, step) - order_.begin(); });
  std::ranges::reverse(key);
  return key;
}

int NcclTopology::find(ElementKind kind, const std::string& name) const {
  const Node* found =
      find_first(nodes_, [&](const Node& node) { return node.kind == kind && node.name == name; });
  return found != nullptr ? static_cast<int>(found - nodes_.data()) : kNoNode;
}

const TopologyFile::Element* NcclTopology::net_named(const std::string& name) const {
  const int net = find(ElementKind::net, name);
  return net != kNoNode ? &nodes_[net] : nullptr;
}

int NcclTopology::cpu_of_numa_node(int number) {
  const std::string name = std::to_string(number);
  const int known = find(ElementKind::cpu, name);
  return known != kNoNode ? known : add({.kind = ElementKind::cpu, .name = name});
}

// NCCL goes by what the device and its port could do, and not by the state of the link.
void NcclTopology::fill_from_sysfs(Node& node, const PciDevice& device) const {
  if (!node.vendor) node.vendor = device.vendor;
  if (!node.device) node.device = device.device;
  if (!node.subsystem_vendor) node.subsystem_vendor = device.subsystem_vendor;
  if (!node.subsystem_device) node.subsystem_device = device.subsystem_device;
  const PciDevice* port = facts_.platform->find(device.parent);
  int width = port != nullptr ? std::min(device.max_link_width, port->max_link_width) : 0;
  if (device.is_gpu() && version_ >= kReadsLinkFromNvml) width = device.link_width;
  if (!node.link_width) node.link_width = width;
  int speed = device.max_link_speed;
  if (port != nullptr && port->max_link_speed > 0 && (speed == 0 || port->max_link_speed < speed))
    speed = port->max_link_speed;
  if (!node.rate_mbit && speed > 0) node.rate_mbit = lane_rate_mbit(speed);
}

int NcclTopology::place(const std::string& address, const std::string& function) {
  constexpr int kMaxSwitches = 16;
  if (const int known = find(ElementKind::pci, address); known != kNoNode) return known;
  if (!facts_.platform) return kNoNode;
  const Platform& platform = *facts_.platform;
  const PciDevice* device = platform.find(address);
  Node node{.name = address};
  if (device != nullptr) fill_from_sysfs(node, *device);
  // The first device of a root bus is its host bridge, which the facts leave out.
  if (const PciDevice* origin = platform.find(function);
      device == nullptr && origin != nullptr && origin->parent.empty() && address.ends_with(":00.0"))
    device = origin;
  if (device == nullptr) return kNoNode;

  // NCCL climbs two bridges at a time, so a switch is known by its upstream port.
  std::vector<Node> missing{node};
  int above = kNoNode;
  while (above == kNoNode) {
    const PciDevice* port = platform.find(device->parent);
    const PciDevice* upstream = port != nullptr ? platform.find(port->parent) : nullptr;
    if (upstream == nullptr || missing.size() > kMaxSwitches) {
      above = cpu_of_numa_node(device->numa_node);
      break;
    }
    device = upstream;
    above = find(ElementKind::pci, device->address);
    if (above == kNoNode) fill_from_sysfs(missing.emplace_back(Node{.name = device->address}), *device);
  }
  for (; !missing.empty(); missing.pop_back()) {
    missing.back().above = above;
    above = add(missing.back(), /*by_address=*/true);
  }
  return above;
}

std::vector<int> NcclTopology::chain(int node) const {
  std::vector<int> nodes;
  for (; node != kNoNode; node = nodes_[node].above) nodes.push_back(node);
  return nodes;
}

int NcclTopology::cpu_above(int node) const {
  while (node != kNoNode && nodes_[node].above != kNoNode) node = nodes_[node].above;
  return node;
}

int NcclTopology::common_ancestor(std::span<const int> members) const {
  for (int node = members[0]; node != kNoNode; node = nodes_[node].above) {
    const auto is_below = [&](int member) {
      while (member != kNoNode && member != node) member = nodes_[member].above;
      return member == node;
    };
    if (all_of(members, is_below)) return node;
  }
  return kNoNode;
}

bool NcclTopology::is_merged_into_parent(int node) const {
  const int above = nodes_[node].above;
  const int generation = broadcom_generation(nodes_[node], 1);
  return generation != 0 && above != kNoNode && broadcom_generation(nodes_[above], 0) == generation &&
         !is_merged_into_parent(above);
}

int NcclTopology::link_rate(int link) const {
  constexpr int kAssumedWidth = 16;
  constexpr int kAssumedSpeed = 8000;
  const Node& lower = nodes_[link];
  if (lower.kind == ElementKind::cpu) return rate_between_cpus(link);
  // A guest's links often have no speed. On bare metal they have one, which allclear could not read.
  const bool is_guest = facts_.platform && facts_.platform->virtual_machine == true;
  if (!lower.rate_mbit && !is_guest) return kUnlimitedRate;
  const int64_t width = lower.link_width > 0 ? *lower.link_width : kAssumedWidth;
  return static_cast<int>(
      std::clamp<int64_t>(width * lower.rate_mbit.value_or(lane_rate_mbit(kAssumedSpeed)), 0, INT32_MAX));
}

const std::string& NcclTopology::vendor_of(int cpu) const {
  return nodes_[cpu].cpu_vendor.empty() && facts_.platform ? facts_.platform->cpu_vendor
                                                           : nodes_[cpu].cpu_vendor;
}

bool NcclTopology::is_below_intel_cpu(int node) const { return vendor_of(cpu_above(node)) == "intel"; }

// NCCL's own figures (src/graph/topo.h).
int NcclTopology::rate_between_cpus(int cpu) const {
  constexpr int kSkylake = 0x55;
  constexpr int kSapphireRapids = 0x8f;
  constexpr int kEmeraldRapids = 0xcf;
  const std::string_view vendor = vendor_of(cpu);
  int model = nodes_[cpu].intel_model;
  if (model == 0 && facts_.platform) model = facts_.platform->intel_model;
  if (vendor == "amd") return version_ >= NcclVersion(2, 19) ? 16 * kMbitPerGigabyte : kUnlimitedRate;
  if (vendor == "arm" || vendor == "zhaoxin" || (model != 0 && model < kSkylake)) return 6 * kMbitPerGigabyte;
  if (version_ < NcclVersion(2, 26) || model < kSapphireRapids) return 10 * kMbitPerGigabyte;
  return (model < kEmeraldRapids ? 22 : 40) * kMbitPerGigabyte;
}

NcclTopology::Path NcclTopology::path(int from, int to, bool with_steps) const {
  if (from == kNoNode && to == kNoNode) return {};
  if (from == kNoNode) from = cpu_above(to);
  if (to == kNoNode) to = cpu_above(from);
  int common = common_ancestor(std::array{from, to});
  if (common != kNoNode && is_merged_into_parent(common)) common = nodes_[common].above;
  Path path;
  int links = 0;
  for (const bool upward : {true, false}) {
    for (int node = upward ? from : to; node != common && node != kNoNode; node = nodes_[node].above) {
      if (is_merged_into_parent(node) || (upward && nodes_[node].above == kNoNode)) continue;
      path.rate_mbit = std::min(path.rate_mbit, link_rate(node));
      ++links;
      if (with_steps) path.steps.push_back({node, upward});
    }
  }
  if (common == kNoNode) {
    path.distance = Distance::sys;
  } else if (nodes_[common].kind != ElementKind::cpu) {
    path.distance = links <= 2 ? Distance::pix : Distance::pxb;
  }
  return path;
}

Distance NcclTopology::distance_for_fusion(const std::vector<int>& members) const {
  const int common = common_ancestor(members);
  if (common == kNoNode) return Distance::sys;
  // Where their ways part, the functions of one card differ only after the dot.
  const auto card_of = [&](int member) -> std::string {
    if (member == common) return "";
    while (nodes_[member].above != common) member = nodes_[member].above;
    return name(member).substr(0, name(member).rfind('.'));
  };
  if (sorted_unique(mapped(members, card_of)).size() == 1) return Distance::nvl;
  if (nodes_[common].kind == ElementKind::cpu) return Distance::phb;
  return all_of(members, [&](int member) { return nodes_[member].above == common; }) ? Distance::pix
                                                                                     : Distance::pxb;
}

// How many lanes lead from the node's link down to the members.
int NcclTopology::width_towards(int node, const std::vector<int>& members) const {
  constexpr int kMaxWidth = 1024;
  std::vector<int> below;
  for (const int member : members) {
    for (const int step : chain(member)) {
      if (nodes_[step].above == node) add_once(below, step);
    }
  }
  int lanes = 0;
  for (const int step : below) {
    const int own = std::clamp(nodes_[step].link_width.value_or(0), 0, kMaxWidth);
    const int further = width_towards(step, members);
    lanes += own == 0 || further == 0 ? own + further : std::min(own, further);
  }
  return lanes;
}

void NcclTopology::widen_links(int common, const std::vector<int>& members, Node& fused) {
  const int lanes = width_towards(common, members);
  if (lanes == 0 && version_ >= kReadsLinkFromNvml) return;
  fused.link_width = nodes_[common].link_width = lanes;
  if (version_ >= kReadsLinkFromNvml) return;
  for (const int member : members) {
    for (int node = member; node != common; node = nodes_[node].above) nodes_[node].link_width = lanes;
  }
}

std::optional<int> NcclTopology::fuse(const std::vector<int>& members) {
  const int common = common_ancestor(members);
  if (common == kNoNode) return std::nullopt;
  const bool widens = version_ >= kWidensFusedLinks;
  if (contains(members, common) || (nodes_[common].kind == ElementKind::cpu && !widens)) return common;
  // It gets a made-up PCI device, with the link of its first member.
  Node fused = nodes_[members[0]];
  fused.above = common;
  if (widens && distance_for_fusion(members) != Distance::nvl) widen_links(common, members, fused);
  return add(fused);
}

std::optional<Distance> distance_in_topology_file(const HostFacts& facts, const std::string& a,
                                                  const std::string& b) {
  if (!facts.topology_file || facts.topology_file->elements.empty()) return std::nullopt;
  NcclTopology topology(facts, &*facts.topology_file, kNewestNccl);
  const int from = topology.place(a);
  return topology.path(from, topology.place(b)).distance;
}

}  // namespace allclear::predict
