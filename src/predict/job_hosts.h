#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/containers.h"
#include "predict/host.h"
#include "predict/store.h"

namespace allclear::predict {

struct Stack;

// A host that answered until the end of the check, with what the libraries will do on it.
struct Member : HostPrediction {
  HostId id;
  const Host& host;
  const HostFacts& facts;

  int ranks() const { return std::max({host.slots, facts.gpu_count, 1}); }
  // Whether the ports library of `run` keeps its listeners inside a range.
  bool is_confined() const { return environment.contains("ALLCLEAR_PORTS"); }
  // The ports that a listener may get when it binds port 0.
  PortRanges ephemeral_ports() const;
  // No other host can send to this address. It is on a container bridge, a dummy or the loopback.
  bool is_internal(const InterfaceAddress& entry) const;
  bool is_running(const InterfaceAddress& entry) const;
  // The first address of each interface that could carry a job between hosts.
  std::vector<InterfaceAddress> usable_interfaces() const;
  // On the PCI bus, from each of `gpus`.
  std::vector<Distance> gpu_distances(const std::string& address) const;
  const std::vector<Distance>& gpu_distances(const RdmaDevice& device) const {
    return hca_distances[&device - facts.rdma.devices.data()];
  }
  // It has an InfiniBand or RoCE HCA, with or without its driver.
  bool has_verbs_hardware() const;
  // It has an EFA on its PCI bus, or NCCL would use libfabric.
  bool wants_libfabric() const;
  // "eth0 (10.0.0.1/24), docker0 (172.17.0.1/16, down)"
  std::string describe_interfaces() const;
};

// The hosts of a job, indexed by id and by address.
class JobHosts {
 public:
  explicit JobHosts(const Evidence& all);
  JobHosts(const JobHosts&) = delete;
  JobHosts& operator=(const JobHosts&) = delete;

  // Null for a host that is not a member.
  const Member* find(HostId id) const;
  const Member& at(HostId id) const { return *find(id); }
  HostIds ids() const {
    return mapped(members, [](const Member& member) { return member.id; });
  }
  // The host of rank 0. If the rendezvous address leads to no host, the first is assumed.
  HostId master() const { return store.host.value_or(0); }
  // The members that have the address. A loopback address has none.
  const HostIds& holders(const IpAddress& address) const;
  // Several hosts have the address, so no peer can connect to it reliably.
  bool is_shared(const InterfaceAddress& entry) const { return holders(entry.address()).size() > 1; }
  // Whether the job spans machines, counting those that did not answer.
  bool is_distributed() const { return distributed_; }
  bool has_gpus() const {
    return any_of(members, [](const Member& member) { return member.facts.gpu_count > 0; });
  }
  int64_t world_size() const;
  // The job may not use it, so its faults are only warnings.
  bool is_only_installed(const Stack& stack) const { return contains(installed, &stack); }
  bool is_only_installed(const Role& role) const;
  bool checks(const Stack& stack) const;

  const Evidence& evidence;
  const Job& job;
  // There is one for each machine: a second name for the same machine is left out.
  std::vector<Member> members;
  Store store;
  std::vector<const Stack*> installed;  // on every host, and not named for the job

 private:
  std::vector<int> member_indexes_;  // by host; -1 if it is not a member
  std::map<IpAddress, HostIds> holders_;
  bool distributed_ = false;
};

// "eth0 (10.0.0.1/24)"
std::string describe(const InterfaceAddress& entry);

inline bool is_v6_link_local(const IpAddress& address) { return address.v6 && address.is_link_local(); }

}  // namespace allclear::predict
