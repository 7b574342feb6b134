#include "analysis/rdma/pairing.h"

namespace allclear::analysis {
namespace {

using predict::number_of;

// The distance and the local rank of the nearest GPU that sends through the adapter.
std::pair<Distance, int> nearest_gpu(const RdmaLayout& layout, const Adapter& adapter) {
  std::optional<std::pair<Distance, int>> nearest;
  for (size_t rank = 0; rank < std::min(layout.gpus.size(), adapter.distances.size()); ++rank) {
    const std::pair each(adapter.distances[rank], static_cast<int>(rank));
    if (contains(adapter.gpus, layout.gpus[rank].card) && (!nearest || each < *nearest)) nearest = each;
  }
  return nearest.value_or(std::pair(Distance::sys, 0));
}

// A GPU that has lost its HCA is as near to a storage port as to the other GPUs' HCAs. That makes the storage
// port no part of its rail.
bool only_stands_in(const RdmaLayout& layout, const Adapter& adapter) {
  const auto is_beside_gpu = [&](const Adapter& each) {
    return nearest_gpu(layout, each).first <= Distance::pxb;
  };
  const auto has_another = [&](int card) {
    return any_of(layout.adapters,
                  [&](const Adapter& other) { return contains(other.gpus, card) && is_beside_gpu(other); });
  };
  return !adapter.gpus.empty() && !is_beside_gpu(adapter) && all_of(adapter.gpus, has_another);
}

// NCCL compares a fixed number of bits, whatever the netmask.
bool has_same_prefix(const Port& a, const Port& b) {
  if (!a.is_roce() || a.gid() == nullptr || b.gid() == nullptr || !a.gid()->is_ipv4()) return false;
  const auto bits =
      std::clamp<int64_t>(number_of(a.member->settings, "NCCL_IB_SUBNET_PREFIX_LEN", 24), 1, 32);
  return Subnet{a.gid()->address(), static_cast<int>(bits)}.covers(b.gid()->address());
}

std::vector<Link> by_subnet(const Ports& near, const Ports& far) {
  std::vector<Link> links;
  for (const Port& from : near) {
    const Ports reached = filtered(far, [&](const Port& port) { return has_same_prefix(from, port); });
    if (reached.empty()) continue;
    const Port* same = counterpart(from, reached);
    links.push_back({from, same != nullptr ? *same : reached[0]});
  }
  return links;
}

// The host with fewer ports uses each of them more than once.
std::vector<Link> by_position(const Ports& near, const Ports& far) {
  if (near.empty() || far.empty()) return {};
  std::vector<Link> links;
  for (size_t i = 0; i < std::max(near.size(), far.size()); ++i)
    links.push_back({near[i % near.size()], far[i % far.size()]});
  return links;
}

std::vector<Link> by_counterpart(const Ports& near, const Ports& far) {
  std::vector<Link> links;
  for (const Port& from : near) {
    const Port* to = counterpart(from, far);
    // Where names have shifted, the name of a missing HCA belongs to the one after it.
    if (to != nullptr && counterpart(*to, near) == &from) links.push_back({from, *to});
  }
  return links;
}

// If one host lacks an HCA, the slots show which of the rest belong together.
std::vector<Link> among_peers(const Ports& near, const Ports& far) {
  if (near.size() == far.size()) return by_position(near, far);
  const std::vector<Link> links = by_counterpart(near, far);
  return links.empty() ? by_position(near, far) : links;
}

bool has_lost_counterpart(const HostPorts& host, const HostPorts& peer) {
  return any_of(peer.in_search_order,
                [&](const Port& port) { return counterpart(port, host.inactive) != nullptr; });
}

std::vector<Link> among_used(const HostPorts& near, const HostPorts& far) {
  // Hosts that have each lost another rail have equal counts too.
  if (near.in_search_order.size() == far.in_search_order.size() &&
      !(has_lost_counterpart(near, far) && has_lost_counterpart(far, near)))
    return by_position(near.in_search_order, far.in_search_order);
  std::vector<Link> links;
  for (const auto& [gpu, own] : near.by_gpu) {
    if (const Ports* theirs = lookup(far.by_gpu, gpu)) append(links, among_peers(own, *theirs));
  }
  return links.empty() ? among_peers(near.in_search_order, far.in_search_order) : links;
}

Ports unpaired(const Ports& ports, const std::vector<Link>& links) {
  return filtered(ports, [&](const Port& port) {
    return !any_of(links, [&](const Link& link) { return link.from == port || link.to == port; });
  });
}

// Spares that differ, such as those of GPUs that the job was not given, have no peer to be tested with.
void pair_the_rest(const HostPorts& near, const HostPorts& far, std::vector<Link>& links) {
  append(links, by_counterpart(unpaired(near.all, links), unpaired(far.all, links)));
  const Ports near_used = unpaired(near.in_search_order, links);
  const Ports far_used = unpaired(far.in_search_order, links);
  if (near_used.size() == far_used.size()) append(links, by_position(near_used, far_used));
}

}  // namespace

HostPorts::HostPorts(const Member& host) : member(&host), all(listed_ports(host)) {
  for (const Port& port : all) {
    if (!port.is_spare() && !only_stands_in(host.rdma, *port.adapter))
      by_gpu[nearest_gpu(host.rdma, *port.adapter).second].push_back(port);
  }
  for (const auto& [gpu, own] : by_gpu) append(in_search_order, own);
  inactive = filtered(ports_of(host), [](const Port& port) { return !port.is_active(); });
}

bool routes_by_subnet(const Member& member) {
  return member.release() >= kFirstNcclWithSubnetRouting &&
         number_of(member.settings, "NCCL_IB_SUBNET_AWARE_ROUTING", 0) != 0;
}

std::vector<Link> along_rails(const HostPorts& near, const HostPorts& far) {
  std::vector<Link> links;
  if (routes_by_subnet(*near.member)) links = by_subnet(near.all, far.all);
  if (!links.empty()) return links;
  links = among_used(near, far);
  if (links.size() < near.all.size()) pair_the_rest(near, far, links);
  std::ranges::stable_sort(links, {},
                           [&](const Link& link) { return std::ranges::find(near.all, link.from); });
  return links;
}

}  // namespace allclear::analysis
