#include "analysis/rdma/hca_readiness.h"

#include "analysis/rdma/job_hcas.h"
#include "base/containers.h"
#include "predict/nvswitch_management.h"
#include "predict/rdma_layout.h"
#include "predict/rdma_ports.h"

namespace allclear::analysis {
namespace {

using predict::on_one_hca;
using HcaFailures = std::vector<HcaFailure>;

// At least half of the other hosts have more active ports.
bool peers_have_more(const Cluster& cluster, const Member& member) {
  const size_t more = cluster.ports.hosts_with_more_active_ports(active_ports(member).size());
  return more > 0 && 2 * more >= cluster.members.size() - 1;
}

// Of a host's GPUs, as seen from an HCA that does not work.
struct GpuNeighbours {
  size_t gpus = 0;
  size_t with_hca = 0;        // those with a working HCA on their own PCIe switch
  bool one_has_none = false;  // a GPU beside this HCA has no other
};

GpuNeighbours gpu_neighbours(const Member& member, const std::string& address) {
  const Ports active = active_ports(member);
  GpuNeighbours found;
  const std::vector<Distance> distances = member.gpu_distances(address);
  for (size_t gpu = 0; gpu < member.gpus.size(); ++gpu) {
    ++found.gpus;
    const Distance near = std::min(distances[gpu], Distance::pxb);
    if (any_of(active, [&](const Port& port) { return member.gpu_distances(*port.device)[gpu] <= near; })) {
      ++found.with_hca;
    } else if (member.gpus[gpu].visible && distances[gpu] <= Distance::pxb) {
      found.one_has_none = true;
    }
  }
  return found;
}

// Most GPUs have a working HCA on their own PCIe switch, but the GPU next to this address has none.
bool is_only_hca_of_a_gpu(const Member& member, const std::string& address) {
  const GpuNeighbours found = gpu_neighbours(member, address);
  return found.one_has_none && 2 * found.with_hca > found.gpus;
}

// A port keeps its LID, and counts the loss, when its link goes down.
bool was_up(const Port& port) {
  constexpr int kNoLid = 0xffff;
  return port.facts->counters.contains("link_downed") || (port.facts->lid != 0 && port.facts->lid != kNoLid);
}

// No host shows what to expect here. Some sites cable only part of a server's HCAs, so that alone is no
// fault.
std::string why_needed_without_peers(const Port& port) {
  const GpuNeighbours found = gpu_neighbours(*port.member, port.device->address);
  if (!found.one_has_none) return "";
  if (port.facts->state != PortState::down) return "it is cabled, and the only HCA near one of the GPUs";
  if (was_up(port)) return "it was up before, and is the only HCA near one of the GPUs";
  if (found.with_hca == 0 && found.gpus > 1) return "no HCA near the GPUs is up";
  return "";
}

// Three quarters of the host's ports of this model are active, but none on this HCA is.
bool is_outlier_hca(const Port& port) {
  const Ports same_model = filtered(ports_of(*port.member), [&](const Port& other) {
    return other.device->board == port.device->board && other.device->device == port.device->device &&
           other.facts->link_layer == port.facts->link_layer && !other.device->virtual_function;
  });
  const Ports active = filtered(same_model, [](const Port& other) { return other.is_active(); });
  const auto shares_hca = [&](const Port& other) {
    return other.device == port.device || on_one_hca(other.device->address, port.device->address);
  };
  return !active.empty() && 4 * active.size() >= 3 * same_model.size() && !any_of(active, shares_hca);
}

bool is_named_in_hca_list(const Port& port) {
  const std::string list = predict::text_of(port.member->settings, "NCCL_IB_HCA");
  const auto names_port = [&](const std::string& entry) {
    return entry == port.name() || entry.starts_with(port.name() + ":");
  };
  return !list.starts_with('^') && any_of(tokens(list, "=,"), names_port);
}

bool is_allowed_by_hca_list(const Port& port) {
  return predict::hca_accepts(port.member->settings, *port.device, *port.facts);
}

// A host that did not answer may be the Spark at the other end of the missing cable.
bool is_one_of_several_sparks(const Cluster& cluster, const Member& member) {
  const auto is_other_spark = [&](const Member& other) {
    return other.id != member.id && predict::is_spark(other.facts);
  };
  return cluster.is_distributed() && predict::is_spark(member.facts) &&
         (cluster.members.size() == 1 || any_of(cluster.members, is_other_spark));
}

// The port is a storage port, or serves GPUs that the job was not given.
bool job_can_do_without(const Cluster& cluster, const Port& port) {
  const auto rates = cluster.ports.counterparts(*port.device, *port.facts).rates;
  return gpus_have_nearer_hcas(*port.member, port.device->address, rates.empty() ? 0 : rates.rbegin()->first);
}

// Why the job needs an inactive port. Empty if it does not.
std::string why_needed(const Cluster& cluster, const Port& port) {
  const Member& member = *port.member;
  if (!is_allowed_by_hca_list(port)) return "";
  const auto others = cluster.ports.counterparts(*port.device, *port.facts);
  if (others.active > 0 && 2 * others.active >= others.all && peers_have_more(cluster, member))
    return "the same port is up on other hosts";
  if (active_ports(member).empty() && spans_hosts(cluster)) {
    if (peers_have_more(cluster, member)) return "the other hosts have active ports";
    const bool has_address = any_of(member.facts.addresses, [&](const InterfaceAddress& entry) {
      return entry.device() == port.facts->interface &&
             !(entry.address().v6 && entry.address().is_link_local());
    });
    const RdmaFacts& rdma = member.facts.rdma;
    if (any_of(rdma.devices, [&](const RdmaDevice& device) { return is_withheld(rdma, device); }))
      return "the job was given no active port";
    if (!port.is_roce() || has_address || is_named_in_hca_list(port) ||
        is_one_of_several_sparks(cluster, member))
      return "the host has no active port";
  }
  if (std::string why = why_needed_without_peers(port); !why.empty() && spans_hosts(cluster)) return why;
  // An NCCL_IB_HCA list that was written for a server model often names ports that no host has cabled.
  if (others.all > 0 && others.active == 0) return "";
  if (is_named_in_hca_list(port)) return "NCCL_IB_HCA names it";
  if (is_only_hca_of_a_gpu(member, port.device->address)) return "it is the only HCA near one of the GPUs";
  return is_outlier_hca(port) ? "the other HCAs of this model are up" : "";
}

Strings mellanox_modules(const PciDevice& hca) {
  constexpr int kFirstMlx5Device = 0x1011;
  const bool is_mlx4 = hca.driver == "mlx4_core" || (hca.driver.empty() && hca.device < kFirstMlx5Device);
  return {is_mlx4 ? "mlx4_ib" : "mlx5_ib", "ib_uverbs"};
}

// A virtual function shares its slot with the physical function, which has another device id.
bool is_beside_other_function(const Platform& platform, const PciDevice& function) {
  return !function.parent.empty() && any_of(platform.pci, [&](const PciDevice& other) {
    return other.parent == function.parent && other.is_adapter() && other.device != function.device;
  });
}

// With SR-IOV a pod gets some virtual functions. It sees no other RDMA device, and the host does not see
// these.
bool belongs_to_other_tenant(const HostFacts& facts, const PciDevice& hca) {
  constexpr int kMlx5VirtualFunction = 0x101e;
  if (facts.rdma.devices.empty()) return false;
  const Platform& platform = *facts.platform;
  const auto is_shared_out = [&](const RdmaDevice& device) {
    const PciDevice* function = platform.find(device.address);
    return device.virtual_function && function != nullptr && is_beside_other_function(platform, *function);
  };
  return all_of(facts.rdma.devices, is_shared_out) ||
         (hca.device == kMlx5VirtualFunction && is_beside_other_function(platform, hca));
}

HcaFailures hcas_without_device(const Cluster& cluster, const Member& member) {
  constexpr int kEthernetClass = 0x0200;
  const RdmaFacts& rdma = member.facts.rdma;
  // A container sees every HCA on the PCI bus, but only its own RDMA devices.
  if (!member.facts.platform || (rdma.in_container && !rdma.devices.empty())) return {};
  HcaFailures failures;
  for (const PciDevice& hca : member.facts.platform->pci) {
    if (!is_verbs_adapter(hca)) continue;
    // The second function of a bonded pair has no device of its own.
    const bool has_device = any_of(
        rdma.devices, [&](const RdmaDevice& device) { return on_one_hca(device.address, hca.address); });
    if (has_device || hca.is_under_vfio() || predict::manages_nvswitches(member.facts, hca) ||
        belongs_to_other_tenant(member.facts, hca))
      continue;
    const bool has_driver = !hca.driver.empty();
    const bool is_plain_nic = hca.class_code >> 8 == kEthernetClass && has_driver;
    HcaFailure failure{
        .member = &member,
        .device = hca.address,
        .detail = has_driver ? hca.driver + " is bound, but there is no RDMA device" : "no driver is bound",
        .needed = peers_have_more(cluster, member) || is_only_hca_of_a_gpu(member, hca.address) ||
                  (spans_hosts(cluster) && active_ports(member).empty() && !is_plain_nic)};
    if (gpus_have_nearer_hcas(member, hca.address, 0)) failure.needed = false;
    if (rdma.in_container && has_driver) {
      failure.stage = ReadinessStage::device_node;
    } else if (hca.vendor == kMellanoxVendor) {
      failure.modules = mellanox_modules(hca);
    }
    failures.push_back(std::move(failure));
  }
  return failures;
}

HcaFailure failure_at(ReadinessStage stage, const Port& port, std::string detail, Strings modules = {}) {
  return {.stage = stage,
          .member = port.member,
          .device = port.name(),
          .detail = std::move(detail),
          .modules = std::move(modules),
          .port = port};
}

std::string down_state(const Port& port) {
  if (port.is_roce() && port.is_interface_down()) return port.facts->interface + " is administratively down";
  return port.facts->physical_state == "Polling" ? "no link (Polling)"
                                                 : "Down, " + port.facts->physical_state;
}

bool is_idle_rail(const Cluster& cluster, const Port& port) {
  return spans_hosts(cluster) && is_allowed_by_hca_list(port) && !active_ports(*port.member).empty() &&
         gpu_neighbours(*port.member, port.device->address).one_has_none;
}

HcaFailures inactive_ports(const Cluster& cluster, const Member& member) {
  const Ports ports = ports_of(member);
  const auto has_link = [](const Port& port) { return port.facts->state != PortState::down; };
  // If the cabled ports only wait for a subnet manager, the host does not need its other ports.
  const bool waits_for_manager = active_ports(member).empty() && any_of(ports, has_link);
  HcaFailures failures;
  for (const Port& port : ports) {
    if (port.is_active()) continue;
    const std::string why = why_needed(cluster, port);
    const bool needed = !why.empty() && !job_can_do_without(cluster, port);
    if (has_link(port) && !port.is_roce()) {
      const char* state = port.facts->state == PortState::armed ? "Armed" : "Initializing";
      const std::string detail =
          sformat("the link is up, but the port stays {} with SM lid {}", state, port.facts->manager_lid);
      failures.push_back(failure_at(ReadinessStage::subnet_manager, port, detail));
      failures.back().needed = needed;
    } else if (why.empty()) {
      if (!waits_for_manager && is_idle_rail(cluster, port))
        failures.push_back(
            failure_at(ReadinessStage::link, port,
                       down_state(port) +
                           "; the rail has no cables, or its switch is down, so GPUs share the other HCAs"));
    } else if (!waits_for_manager) {
      failures.push_back(failure_at(ReadinessStage::link, port, sformat("{}; {}", down_state(port), why)));
      failures.back().needed = needed;
      if (port.is_roce() && port.is_interface_down()) failures.back().down_interface = port.facts->interface;
    }
  }
  return failures;
}

HcaFailure open_failure(const Port& port) {
  using enum ReadinessStage;
  const VerbsInventory& verbs = port.member->facts.rdma.verbs;
  const DeviceNode node = port.device->node;
  if (node == DeviceNode::not_made) return failure_at(driver, port, "ib_uverbs is not loaded", {"ib_uverbs"});
  if (node == DeviceNode::missing) return failure_at(device_node, port, "no device node in /dev/infiniband");
  if (node == DeviceNode::denied)
    return failure_at(device_node, port, "permission denied in /dev/infiniband");
  if (verbs.state == LibraryState::missing) return failure_at(library, port, "libibverbs.so.1 was not found");
  if (verbs.state != LibraryState::ok) return failure_at(library, port, "libibverbs fails: " + verbs.error);
  const auto* known =
      find_first(verbs.devices, [&](const auto& device) { return device.name == port.device->name; });
  if (known == nullptr) return failure_at(library, port, "libibverbs has no provider for it");
  return failure_at(device_node, port, "it cannot be opened: " + known->error);
}

// Reports nothing while one port is usable, because schedulers give a job only some devices on purpose.
HcaFailures unusable_ports(const Cluster& cluster, const Member& member) {
  const Ports active = active_ports(member);
  const Ports allowed = filtered(active, is_allowed_by_hca_list);
  if (any_of(allowed, [&](const Port& port) { return predict::can_open(member.facts.rdma, *port.device); }))
    return {};
  HcaFailures failures = mapped(allowed, open_failure);
  const auto fails_earlier_stage = [&](const Port& port) {
    return is_named_in_hca_list(port) && !why_needed(cluster, port).empty();
  };
  if (allowed.empty() && !any_of(ports_of(member), fails_earlier_stage)) {
    const std::string detail = "active, but not selected by NCCL_IB_HCA=" +
                               in_quotes(predict::text_of(member.settings, "NCCL_IB_HCA"));
    for (const Port& port : active) failures.push_back(failure_at(ReadinessStage::selection, port, detail));
  }
  for (HcaFailure& failure : failures) failure.needed = spans_hosts(cluster);
  return failures;
}

}  // namespace

bool is_uncabled_spark(const Cluster& cluster, const Member& member) {
  // Without the GPU on the bus, the bus may be hidden, as it is in a sandbox.
  const auto& platform = member.facts.platform;
  return !member.has_verbs_hardware() && platform && platform->virtual_machine != true &&
         any_of(platform->pci, std::mem_fn(&PciDevice::is_gpu)) && is_one_of_several_sparks(cluster, member);
}

bool has_only_management_ports(const Member& member) {
  return member.rdma.transport == Transport::verbs && listed_ports(member).empty();
}

std::vector<HcaFailure> check_readiness(const Cluster& cluster, const Member& member) {
  HcaFailures failures = hcas_without_device(cluster, member);
  if (is_uncabled_spark(cluster, member))
    failures.push_back({.stage = ReadinessStage::link,
                        .member = &member,
                        .device = "ConnectX-7",
                        .detail = "not on the PCI bus, from which DGX OS removes it while it has no cable",
                        .needed = true});
  append(failures, inactive_ports(cluster, member));
  append(failures, unusable_ports(cluster, member));
  const bool wants_verbs = cluster.job.uses("nccl") && member.rdma.transport != Transport::libfabric &&
                           !predict::variable_that_disables_verbs(member.facts.rdma, member.settings);
  for (HcaFailure& failure : failures) failure.needed &= wants_verbs;
  return failures;
}

bool has_lost_link_layer(const Cluster& cluster, const Member& member) {
  const auto in_use = [](const Member& host) {
    return filtered(listed_ports(host), [](const Port& port) { return !port.is_spare(); });
  };
  const Ports own = listed_ports(member);
  if (own.empty() || !peers_have_more(cluster, member)) return false;
  const auto is_missing_here = [&](const Port& theirs) {
    return !any_of(own, [&](const Port& port) { return port.is_roce() == theirs.is_roce(); });
  };
  return any_of(cluster.members, [&](const Member& peer) { return any_of(in_use(peer), is_missing_here); });
}

bool transport_breaks_job(const Cluster& cluster, const Member& member) {
  const auto uses_rdma = [](const Member& peer) { return !peer.rdma.adapters.empty(); };
  return member.rdma.transport == Transport::none || has_lost_link_layer(cluster, member) ||
         (has_only_management_ports(member) && cluster.is_distributed()) ||
         (member.rdma.transport == Transport::sockets && any_of(cluster.members, uses_rdma));
}

}  // namespace allclear::analysis
