#pragma once

#include <memory>
#include <unordered_map>

#include "analysis/rdma/port.h"
#include "base/containers.h"

namespace allclear::analysis {

// In a larger cluster, a host is tested with a few peers on every rail, and with the others on one rail each.
inline constexpr size_t kMaxHostsInAllRdmaPairs = 16;
inline constexpr NcclVersion kFirstNcclWithSubnetRouting{2, 30, 7};

// Two ports that NCCL may connect. One test covers both directions.
struct Link {
  Port from;
  Port to;
  bool crosses = false;  // between two rails

  const RdmaResult* result = nullptr;               // of the last try; null if untested
  bool recovered = false;                           // the first try failed, and the second passed
  std::shared_ptr<const RdmaTest> working_variant;  // another MTU or GID that passes where this fails
  std::vector<RdmaTest> working_hcas;               // if there is none, the other HCAs that pass
  std::optional<CauseId> cause;                     // what is wrong with it, tested or not

  Ports ends() const { return {from, to}; }
  bool is_spare() const { return from.is_spare() || to.is_spare(); }
  bool mixes_link_layers() const { return from.is_roce() != to.is_roce(); }
  bool passed() const { return result != nullptr && result->outcome == RdmaOutcome::intact; }
  bool failed() const { return result != nullptr && !passed(); }
  // Only then is a retry worth it. A refused call would be refused again, and the round has retried a hang.
  bool failed_in_transit() const;
  bool loses_large_messages() const { return failed() && result->stage >= RdmaStage::large_write; }
  // The end at which a call failed.
  const Port& failing_end() const { return result->at_target ? to : from; }
  int working_gid_index(const Port& end) const {
    return end == from ? working_variant->from.gid_index : working_variant->to.gid_index;
  }

  RdmaTest test(RdmaPurpose purpose) const;
};

using Links = std::vector<const Link*>;

// The test results of each port along its own rail.
class RailResults {
 public:
  explicit RailResults(const std::vector<Link>& links);

  // Null if the port passed with no peer.
  const Link* first_pass(const Port& port) const;
  // The port passed, and its rail failed between no two hosts.
  bool all_pass(const Port& port) const {
    return first_pass(port) != nullptr && !contains(failing_rails_, port.name());
  }

 private:
  std::unordered_map<const RdmaPort*, const Link*> passes_;
  Strings failing_rails_;
};

std::vector<Link> links_along_rails(const Member& a, const Member& b);
// Along each rail, and across rails where NCCL would cross.
std::vector<Link> plan_links(const Cluster& cluster);
// More peers for the ports of failed links, to tell a bad port from a bad pair or a bad switch.
std::vector<Link> isolation_links(const Cluster& cluster, const std::vector<Link>& tried);

// Variants of a failed link, the smallest change first. Empty if this kind of change cannot help.
std::vector<RdmaTest> smaller_mtus(const Link& link);
std::vector<RdmaTest> other_gids(const Link& link);
std::vector<RdmaTest> other_hcas(const Link& link);

// NCCL_CROSS_NIC: 0 keeps a ring on its rail, 1 lets it cross freely, and 2 lets it cross if that is faster.
int64_t cross_nic_policy(const Member& member);

}  // namespace allclear::analysis
