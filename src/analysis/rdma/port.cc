#include "analysis/rdma/port.h"

#include "analysis/rdma/job_hcas.h"
#include "base/containers.h"
#include "predict/nvswitch_management.h"
#include "predict/rdma_ports.h"

namespace allclear::analysis {
namespace {

Ports adapter_ports(const Member& member) {
  if (member.rdma.transport != Transport::verbs) return {};
  const RdmaFacts& facts = member.facts.rdma;
  return mapped(member.rdma.adapters, [&](const Adapter& adapter) {
    const RdmaDevice* device = facts.find(adapter.device);
    const auto is_its_port = [&](const RdmaPort& port) { return port.number == adapter.port; };
    return Port{&member, device, find_first(device->ports, is_its_port), &adapter};
  });
}

bool is_management_port(const Port& port) {
  return predict::manages_nvswitches(port.member->facts.rdma, *port.device);
}

}  // namespace

std::string Port::name() const {
  return device->ports.size() == 1 ? device->name : sformat("{}:{}", device->name, facts->number);
}

int Port::gid_index() const {
  const Adapter* listed = member->rdma.transport == Transport::verbs ? adapter : nullptr;
  return listed != nullptr ? listed->gid_index
                           : predict::gid_index(*facts, member->settings, member->release());
}

bool Port::lacks_address() const {
  // A down interface has no GID at all. An empty table alone proves nothing, because --root may lack the
  // files.
  return is_roce() && all_of(facts->gids, predict::is_link_local) &&
         (!facts->gids.empty() || is_interface_down());
}

const InterfaceAddress* Port::address() const {
  return is_roce() && gid() != nullptr ? member->facts.holder_of(gid()->address()) : nullptr;
}

int Port::mtu() const {
  const auto* known = find_first(member->facts.rdma.verbs.devices,
                                 [&](const auto& entry) { return entry.name == device->name; });
  if (known != nullptr && facts->number >= 1 &&
      static_cast<size_t>(facts->number) <= known->active_mtu.size())
    return known->active_mtu[facts->number - 1];
  if (!is_roce() || interface() == nullptr) return 0;
  // The kernel leaves this much room for RoCE's headers.
  constexpr int kHeaderBytes = 96;
  for (const int size : {4096, 2048, 1024, 512, 256}) {
    if (size + kHeaderBytes <= interface()->mtu) return size;
  }
  return 0;
}

Ports ports_of(const Member& member) {
  Ports ports;
  ports.reserve(member.facts.rdma.devices.size());
  for (const RdmaDevice& device : member.facts.rdma.devices) {
    if (!is_job_hca(member.facts.rdma, device)) continue;
    for (const RdmaPort& port : device.ports) {
      if (port.link_layer == LinkLayer::unknown) continue;
      const Adapter* adapter = find_first(member.rdma.adapters, [&](const Adapter& entry) {
        return entry.port == port.number && entry.device == device.name;
      });
      ports.push_back({&member, &device, &port, adapter});
    }
  }
  return ports;
}

Ports active_ports(const Member& member) {
  return filtered(ports_of(member), [](const Port& port) { return port.is_active(); });
}

Ports listed_ports(const Member& member) {
  return filtered(adapter_ports(member), [](const Port& port) { return !is_management_port(port); });
}

Ports listed_ports(const Cluster& cluster) {
  Ports ports;
  for (const Member& member : cluster.members) append(ports, listed_ports(member));
  return ports;
}

Ports used_management_ports(const Member& member) {
  // Their PCIe link has two lanes of Gen4, so NCCL prefers any port that is faster than that.
  constexpr int kManagementLinkMbit = 32'000;
  const auto is_preferred = [](const Port& port) {
    return !port.is_spare() && port.facts->rate_mbit > kManagementLinkMbit;
  };
  if (any_of(listed_ports(member), is_preferred)) return {};
  return filtered(adapter_ports(member),
                  [](const Port& port) { return is_management_port(port) && !port.is_spare(); });
}

const Port* counterpart(const Port& port, const Ports& of_other_host) {
  // The kernel numbers HCAs as it finds them, so one that is missing shifts the names of the rest.
  const Port* in_same_slot = find_first(of_other_host, [&](const Port& other) {
    return !port.device->address.empty() && other.device->address == port.device->address &&
           other.facts->number == port.facts->number;
  });
  if (in_same_slot != nullptr) return in_same_slot;
  return find_first(of_other_host, [&](const Port& other) { return other.name() == port.name(); });
}

bool is_beside_a_gpu(const Member& member, const std::string& address) {
  const std::vector<Distance> distances = member.gpu_distances(address);
  for (size_t gpu = 0; gpu < member.gpus.size(); ++gpu) {
    if (member.gpus[gpu].visible && distances[gpu] <= Distance::pxb) return true;
  }
  return false;
}

bool gpus_have_nearer_hcas(const Member& member, const std::string& address, int rate_mbit) {
  const std::vector<Distance> distances = member.gpu_distances(address);
  std::vector<size_t> visible;
  for (size_t gpu = 0; gpu < member.gpus.size(); ++gpu) {
    if (!member.gpus[gpu].visible) continue;
    // This is the usual case, and no HCA can be nearer.
    if (distances[gpu] == Distance::pix) return false;
    visible.push_back(gpu);
  }
  if (visible.empty() || address.empty()) return false;
  const Ports listed = listed_ports(member);
  return all_of(visible, [&](size_t gpu) {
    return any_of(listed, [&](const Port& port) {
      const Distance own = member.gpu_distances(*port.device)[gpu];
      return own <= Distance::pxb && own < distances[gpu] && port.facts->rate_mbit >= rate_mbit;
    });
  });
}

bool in_one_subnet(const Port& a, const Port& b) {
  return a.address() != nullptr && b.address() != nullptr && !a.lacks_address() &&
         a.address()->subnet.covers(b.address()->address());
}

}  // namespace allclear::analysis
