#include "predict/job_hosts.h"

#include "predict/container_interfaces.h"
#include "predict/gpu_paths.h"
#include "predict/stacks.h"

namespace allclear::predict {

std::string describe(const InterfaceAddress& entry) {
  return sformat("{} ({})", entry.label, entry.subnet.text());
}

PortRanges Member::ephemeral_ports() const {
  if (is_confined()) return parse_port_ranges(environment.at("ALLCLEAR_PORTS"));
  return without({facts.ephemeral_ports}, facts.reserved_ports);
}

bool Member::is_internal(const InterfaceAddress& entry) const {
  const Interface* interface = facts.interface(entry.device());
  return entry.address().is_loopback() || (interface != nullptr && interface->internal) ||
         is_container_bridge(entry.label);
}

bool Member::is_running(const InterfaceAddress& entry) const {
  const Interface* interface = facts.interface(entry.device());
  return interface == nullptr || interface->running;
}

std::vector<InterfaceAddress> Member::usable_interfaces() const {
  return filtered(facts.first_addresses(), [&](const InterfaceAddress& entry) {
    return !is_internal(entry) && is_running(entry) && !is_v6_link_local(entry.address());
  });
}

std::vector<Distance> Member::gpu_distances(const std::string& address) const {
  const RdmaDevice* hca =
      find_first(facts.rdma.devices, [&](const RdmaDevice& device) { return device.address == address; });
  return hca != nullptr ? gpu_distances(*hca) : GpuDistances(facts, gpus).to(address);
}

bool Member::has_verbs_hardware() const {
  return any_of(facts.rdma.devices, [](const RdmaDevice& device) { return !device.is_efa(); }) ||
         (facts.platform && any_of(facts.platform->pci, is_verbs_adapter));
}

bool Member::wants_libfabric() const {
  const auto is_efa_on_bus = [](const PciDevice& pci) { return is_efa(pci.vendor, pci.device); };
  return rdma.transport == Transport::libfabric ||
         any_of(facts.rdma.devices, [](const RdmaDevice& device) { return device.is_efa(); }) ||
         (facts.platform && any_of(facts.platform->pci, is_efa_on_bus));
}

std::string Member::describe_interfaces() const {
  constexpr size_t kMaxListed = 8;
  const Strings each = mapped(facts.first_addresses(), [&](const InterfaceAddress& entry) {
    return sformat("{} ({}{})", entry.label, entry.subnet.text(), is_running(entry) ? "" : ", down");
  });
  return each.empty() ? "no address at all" : listed(each, kMaxListed);
}

JobHosts::JobHosts(const Evidence& all)
    : evidence(all), job(all.job), store(predict::store(all)), member_indexes_(all.hosts.size(), -1) {
  members.reserve(all.hosts.size());
  std::set<std::string> machines;
  std::set<std::string> namespaces;
  size_t absent = 0;
  for (HostId id = 0; id < std::ssize(all.hosts); ++id) {
    const Host& host = all.hosts[id];
    if (host.agent.status != AgentStatus::ok) {
      ++absent;
      continue;
    }
    const HostFacts& facts = *host.facts;
    const bool is_identified = !facts.network_stack.empty();
    const std::string network = facts.network_stack + join(mapped(facts.addresses, describe), " ");
    if (is_identified && !machines.insert(network + facts.hostname).second) continue;
    member_indexes_[id] = static_cast<int>(members.size());
    members.push_back({for_host(facts, job), id, host, facts});
    // Containers in one network namespace are separate hosts to NCCL, and their addresses are no duplicates.
    if (is_identified && !namespaces.insert(network).second) continue;
    for (const auto& entry : facts.addresses) {
      if (!entry.address().is_loopback()) add_once(holders_[{entry.address().v6, entry.address().bytes}], id);
    }
  }
  distributed_ = members.size() + absent > 1;
  for (const Stack* stack : all_stacks()) {
    const auto has_it = [&](const Member& member) {
      return member.facts.python_packages.contains(stack->package);
    };
    if (members.size() > 1 && contains(job.if_installed, stack->name) && !stack->is_used_by(job) &&
        all_of(members, has_it))
      installed.push_back(stack);
  }
}

bool JobHosts::is_only_installed(const Role& role) const {
  return any_of(installed, [&](const Stack* stack) { return contains(stack->roles, role); });
}

bool JobHosts::checks(const Stack& stack) const { return stack.is_used_by(job) || is_only_installed(stack); }

const Member* JobHosts::find(HostId id) const {
  if (id < 0 || id >= std::ssize(member_indexes_) || member_indexes_[id] < 0) return nullptr;
  return &members[member_indexes_[id]];
}

const HostIds& JobHosts::holders(const IpAddress& address) const {
  static const HostIds nobody;
  const HostIds* found = lookup(holders_, IpAddress{address.v6, address.bytes});
  return found != nullptr ? *found : nobody;
}

int64_t JobHosts::world_size() const {
  int64_t ranks = 0;
  for (const Member& member : members) ranks += member.ranks();
  return ranks;
}

}  // namespace allclear::predict
