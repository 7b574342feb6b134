#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/facts.h"
#include "model/gpu_layout.h"

namespace allclear::predict {

// The PCIe tree as NCCL builds it: that of its topology file, completed from sysfs. Nodes are known by
// number.
class NcclTopology {
 public:
  static constexpr int kNoNode = -1;

  static constexpr int kUnlimitedRate = INT32_MAX;

  // A link is known by the node at its lower end, and one between CPUs by the farther CPU.
  struct Step {
    int link = kNoNode;
    bool upward = false;
  };

  struct Path {
    Distance distance = Distance::phb;
    int rate_mbit = kUnlimitedRate;
    std::vector<Step> steps;
  };

  // `file` may be null. Both it and the facts must outlive this.
  NcclTopology(const HostFacts& facts, const TopologyFile* file, NcclVersion version);

  // The node of a PCI device, which is added if it is new; kNoNode if there is no such device. `function` is
  // the one from which NCCL derived the address, if it did.
  int place(const std::string& address, const std::string& function = "");
  // What the file says of a NIC with this name, and the node that holds it there.
  const TopologyFile::Element* net_named(const std::string& name) const;
  // Adds the node of a device that NCCL fuses from those at `members`. Absent if they share no CPU.
  std::optional<int> fuse(const std::vector<int>& members);

  const std::string& name(int node) const { return nodes_[node].name; }
  bool forbids_gpu_direct(int node) const { return node != kNoNode && nodes_[node].gpu_direct == false; }
  // The node and those above it, up to its CPU. The elements of the file keep their positions as numbers.
  std::vector<int> chain(int node) const;
  int common_ancestor(std::span<const int> members) const;
  // Orders nodes as NCCL meets them when it walks its tree.
  std::vector<size_t> order_key(int node) const;
  int cpu_above(int node) const;
  // kNoNode if there is none yet.
  int first_cpu() const { return nodes_.empty() ? kNoNode : cpu_above(0); }
  bool is_below_intel_cpu(int node) const;
  int link_rate(int link) const;
  // A device at kNoNode counts as attached to the other's CPU.
  Path path(int from, int to, bool with_steps = false) const;
  // As NCCL_NET_MERGE_LEVEL measures it. The ports of one card are at Distance::nvl, as in NCCL.
  Distance distance_for_fusion(const std::vector<int>& members) const;

 private:
  using Node = TopologyFile::Element;

  int add(Node node, bool by_address = false);
  int find(Node::Kind kind, const std::string& name) const;
  int cpu_of_numa_node(int number);
  void fill_from_sysfs(Node& node, const PciDevice& device) const;
  bool is_merged_into_parent(int node) const;
  const std::string& vendor_of(int cpu) const;
  int rate_between_cpus(int cpu) const;
  int width_towards(int node, const std::vector<int>& members) const;
  void widen_links(int common, const std::vector<int>& members, Node& fused);

  const HostFacts& facts_;
  const NcclVersion version_;
  std::vector<Node> nodes_;
  std::vector<int> order_;  // the nodes below one parent are in the order of this list
};

// Between two GPUs, as NCCL_TOPO_FILE gives it; absent if the job has no such file.
std::optional<Distance> distance_in_topology_file(const HostFacts& facts, const std::string& a,
                                                  const std::string& b);

}  // namespace allclear::predict
