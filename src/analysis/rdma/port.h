#pragma once

#include <string>
#include <vector>

#include "analysis/cluster.h"

namespace allclear::analysis {

// One port of one host's InfiniBand or RoCE HCA.
struct Port {
  const Member* member = nullptr;
  const RdmaDevice* device = nullptr;
  const RdmaPort* facts = nullptr;
  const Adapter* adapter = nullptr;  // null if NCCL would not list it

  HostId host() const { return member->id; }
  // As NCCL_IB_HCA takes it: "mlx5_0", or "mlx4_0:2" on a device of several ports.
  std::string name() const;
  bool is_active() const { return facts->state == PortState::active; }
  bool is_roce() const { return facts->link_layer == LinkLayer::ethernet; }
  // NCCL is unlikely to use it.
  bool is_spare() const { return adapter == nullptr || adapter->spare; }
  const Interface* interface() const { return member->facts.interface(facts->interface); }
  bool is_interface_down() const { return interface() != nullptr && !interface()->up; }
  // Ignores the host.
  bool is(const RdmaEnd& end) const { return device->name == end.device && facts->number == end.port; }

  // The index that NCCL would use, and the GID there. The GID is null for an empty slot.
  int gid_index() const;
  const Gid* gid() const { return facts->gid(gid_index()); }
  // A RoCE port with no GID but its link-local ones.
  bool lacks_address() const;
  // The address behind its GID, if the host's interfaces have it.
  const InterfaceAddress* address() const;
  // In bytes; 0 if unknown.
  int mtu() const;

  bool operator==(const Port& other) const { return facts == other.facts; }
};

using Ports = std::vector<Port>;

// These leave out EFAs, the ports that manage NVSwitches, and the HCAs that the job was not given.
Ports ports_of(const Member& member);
Ports active_ports(const Member& member);
// The ports that NCCL would list, in its order.
Ports listed_ports(const Member& member);
Ports listed_ports(const Cluster& cluster);

// The ports that manage NVSwitches, if NCCL would send through them.
Ports used_management_ports(const Member& member);

// The same port among those of another host: at the same PCI address, or else of the same name. Null if none.
const Port* counterpart(const Port& port, const Ports& of_other_host);
// The address shares a PCIe switch with one of the job's GPUs.
bool is_beside_a_gpu(const Member& member, const std::string& address);
// Every GPU of the job has a nearer HCA on its own PCIe switch, which is at least as fast as `rate_mbit`.
bool gpus_have_nearer_hcas(const Member& member, const std::string& address, int rate_mbit);

bool in_one_subnet(const Port& a, const Port& b);

// A --root copy of sysfs is judged as one host of a larger job.
inline bool spans_hosts(const Cluster& cluster) { return cluster.is_distributed() || cluster.job.from_tree; }

}  // namespace allclear::analysis
