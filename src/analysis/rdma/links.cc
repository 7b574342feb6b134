#include "analysis/rdma/links.h"

#include <array>
#include <set>

#include "analysis/rdma/pairing.h"
#include "predict/rdma_ports.h"

namespace allclear::analysis {
namespace {

using predict::number_of;

// Pairs of positions in the ring of hosts. The value says whether to test every rail, or only one.
std::map<std::pair<size_t, size_t>, bool> host_pairs(size_t count, const Cluster& cluster) {
  const bool is_sampled = cluster.schedule.is_sampled();
  const auto steps = ring_steps(count);
  std::map<std::pair<size_t, size_t>, bool> pairs;
  for (size_t step = 1; step <= count / 2; ++step) {
    if (is_sampled && !contains(steps, step)) continue;
    const bool on_every_rail = count <= kMaxHostsInAllRdmaPairs || cluster.job.all_pairs || step == 1 ||
                               (!is_sampled && (step == 2 || step == count / 2));
    for (size_t i = 0; i < count; ++i) pairs[std::minmax({i, (i + step) % count})] = on_every_rail;
  }
  return pairs;
}

std::vector<HostPorts> hosts_with_ports(const Cluster& cluster) {
  if (!cluster.job.uses("nccl")) return {};
  return filtered(mapped(cluster.members, [](const Member& member) { return HostPorts(member); }),
                  [](const HostPorts& host) { return !host.all.empty(); });
}

// By default a ring changes rail only if it enters a host at one GPU's HCA and leaves at another GPU's.
bool may_cross(const HostPorts& host) {
  const int64_t policy = cross_nic_policy(*host.member);
  const Ports used = filtered(host.all, [](const Port& port) { return !port.is_spare(); });
  if (policy == 0 || used.size() < 2 || routes_by_subnet(*host.member)) return false;
  const auto serves_other_gpus = [&](const Port& port) {
    return port.adapter->gpus != used[0].adapter->gpus;
  };
  return policy == 1 || any_of(used, serves_other_gpus);
}

// Pairs each port in use with the next rail of the peer.
void add_crossings(std::vector<Link>& links) {
  const auto rails = filtered(links, [](const Link& link) { return !link.is_spare(); });
  for (size_t i = 0; i < rails.size(); ++i) {
    const Link link{.from = rails[i].from, .to = rails[(i + 1) % rails.size()].to, .crosses = true};
    const bool known =
        any_of(links, [&](const Link& other) { return other.from == link.from && other.to == link.to; });
    if (!known && !link.mixes_link_layers()) links.push_back(link);
  }
}

}  // namespace

int64_t cross_nic_policy(const Member& member) { return number_of(member.settings, "NCCL_CROSS_NIC", 2); }

RailResults::RailResults(const std::vector<Link>& links) {
  passes_.reserve(links.size());
  for (const Link& link : links) {
    for (const Port& end : {link.from, link.to}) {
      if (link.passed() && !link.crosses) passes_.try_emplace(end.facts, &link);
      if (link.failed() && !link.crosses) add_once(failing_rails_, end.name());
    }
  }
}

const Link* RailResults::first_pass(const Port& port) const {
  const auto* found = lookup(passes_, port.facts);
  return found != nullptr ? *found : nullptr;
}

bool Link::failed_in_transit() const {
  return failed() && (result->outcome == RdmaOutcome::failed || result->outcome == RdmaOutcome::timed_out ||
                      (result->outcome == RdmaOutcome::error && result->stage == RdmaStage::connect));
}

RdmaTest Link::test(RdmaPurpose purpose) const {
  const auto end = [](const Port& port) {
    return RdmaEnd{.host = port.host(),
                   .device = port.device->name,
                   .port = port.facts->number,
                   .gid_index = port.gid_index()};
  };
  const auto setting = [&](std::string_view name) {
    return static_cast<int>(std::clamp<int64_t>(number_of(from.member->settings, name, 0), 0, UINT8_MAX));
  };
  return {.from = end(from),
          .to = end(to),
          .purpose = purpose,
          .partition_index = setting("NCCL_IB_PKEY"),
          .service_level = setting("NCCL_IB_SL"),
          .traffic_class = setting("NCCL_IB_TC")};
}

std::vector<Link> links_along_rails(const Member& a, const Member& b) {
  return along_rails(HostPorts(a), HostPorts(b));
}

std::vector<Link> plan_links(const Cluster& cluster) {
  const std::vector<HostPorts> hosts = hosts_with_ports(cluster);
  std::vector<Link> links;
  for (const auto& [pair, on_every_rail] : host_pairs(hosts.size(), cluster)) {
    const auto [a, b] = pair;
    std::vector<Link> between = along_rails(hosts[a], hosts[b]);
    const size_t rails = between.size();
    // Host ids choose the sample, so that losing one host does not change the samples of the others.
    const size_t sample = hosts[a].member->id + hosts[b].member->id / 2;
    if (b == a + 1 && may_cross(hosts[a])) add_crossings(between);
    if (cluster.schedule.is_sampled() && between.size() > rails) {
      between[rails] = between[rails + sample % (between.size() - rails)];
      between.resize(rails + 1);
    }
    if (on_every_rail) {
      append(links, between);
      continue;
    }
    std::erase_if(between, [](const Link& link) { return link.is_spare() || link.crosses; });
    if (!between.empty()) links.push_back(between[sample % between.size()]);
  }
  return links;
}

std::vector<Link> isolation_links(const Cluster& cluster, const std::vector<Link>& tried) {
  constexpr size_t kMaxSuspects = 256;
  Ports suspects;
  for (const Link& link : tried) {
    if (link.failed() && !link.crosses && !link.is_spare()) append(suspects, link.ends());
  }
  if (suspects.empty() || cluster.members.size() <= kMaxHostsInAllRdmaPairs) return {};
  std::set<std::pair<const RdmaPort*, const RdmaPort*>> known;
  for (const Link& link : tried) known.emplace(link.from.facts, link.to.facts);
  const std::vector<HostPorts> hosts = hosts_with_ports(cluster);
  std::vector<Link> links;
  for (const Port& port : spread_over(suspects, kMaxSuspects)) {
    const size_t own = std::ranges::find(hosts, port.member, &HostPorts::member) - hosts.begin();
    for (const size_t step : ring_steps(hosts.size())) {
      const auto [a, b] = std::minmax({own, (own + step) % hosts.size()});
      for (const Link& link : along_rails(hosts[a], hosts[b])) {
        if (!contains(link.ends(), port)) continue;
        const bool is_new = known.emplace(link.from.facts, link.to.facts).second;
        if (is_new) links.push_back(link);
      }
    }
  }
  return links;
}

std::vector<RdmaTest> smaller_mtus(const Link& link) {
  if (!link.failed_in_transit() || !link.loses_large_messages()) return {};
  std::vector<RdmaTest> tests;
  RdmaTest test = link.test(RdmaPurpose::cure);
  for (const int mtu : {2048, 1024, 512, 256}) {
    test.mtu = mtu;
    if (mtu < link.result->mtu) tests.push_back(test);
  }
  return tests;
}

std::vector<RdmaTest> other_gids(const Link& link) {
  constexpr size_t kMaxTests = 4;
  using predict::is_link_local;
  if (!link.from.is_roce() || !link.failed_in_transit() || link.loses_large_messages()) return {};
  std::vector<std::pair<std::array<bool, 4>, RdmaTest>> ranked;
  for (const Gid& near : link.from.facts->gids) {
    for (const Gid& far : link.to.facts->gids) {
      const bool predicted = near.index == link.from.gid_index() && far.index == link.to.gid_index();
      if (predicted || near.roce_version != far.roce_version || near.is_ipv4() != far.is_ipv4() ||
          is_link_local(near) != is_link_local(far))
        continue;
      const InterfaceAddress* own = link.from.member->facts.holder_of(near.address());
      const bool subnets_differ = own == nullptr || !own->subnet.covers(far.address());
      RdmaTest test = link.test(RdmaPurpose::cure);
      test.from.gid_index = near.index;
      test.to.gid_index = far.index;
      // The worst drawback comes first. Like NCCL, this prefers RoCE v2 on a routable address.
      const std::array drawbacks{is_link_local(near), near.roce_version == 1, subnets_differ,
                                 !near.is_ipv4()};
      ranked.emplace_back(drawbacks, test);
    }
  }
  std::sort(ranked.begin(), ranked.end());
  if (ranked.size() > kMaxTests) ranked.resize(kMaxTests);
  return mapped(ranked, [](const auto& entry) { return entry.second; });
}

// The ports that NCCL lists have links of their own. They are tried here only if the cables seem swapped.
std::vector<RdmaTest> other_hcas(const Link& link) {
  constexpr size_t kMaxTests = 16;
  if (link.crosses) return {};
  // A port that hangs, corrupts or loses large messages would do so with any peer.
  const bool retries_ends = link.failed_in_transit() && !link.loses_large_messages();
  const Ports far_ports = active_ports(*link.to.member);
  std::vector<std::pair<std::pair<bool, int>, RdmaTest>> ranked;
  for (const Port& near : active_ports(*link.from.member)) {
    for (const Port& far : far_ports) {
      if (!retries_ends && (near == link.from || far == link.to)) continue;
      const Link other{near, far};
      const bool unlisted = near.adapter == nullptr || far.adapter == nullptr;
      const bool swapped = near == link.from && far != link.to && in_one_subnet(near, far) &&
                           !in_one_subnet(link.from, link.to);
      const bool on_one_rail = counterpart(near, far_ports) == &far;
      const bool plausible = on_one_rail || in_one_subnet(near, far) || !near.is_roce();
      // Each rail is tried before any pair of two rails, and the faster before the slower.
      const std::pair rank(!on_one_rail, -std::min(near.facts->rate_mbit, far.facts->rate_mbit));
      if (!other.mixes_link_layers() && (swapped || (unlisted && plausible)))
        ranked.emplace_back(rank, other.test(RdmaPurpose::cure));
    }
  }
  std::sort(ranked.begin(), ranked.end());
  if (ranked.size() > kMaxTests) ranked.resize(kMaxTests);
  return mapped(ranked, [](const auto& entry) { return entry.second; });
}

}  // namespace allclear::analysis
