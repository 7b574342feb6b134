#include "diagnose/network/network.h"

#include "base/containers.h"
#include "diagnose/network/detour.h"
#include "diagnose/network/digging.h"
#include "diagnose/network/retries.h"

namespace allclear::diagnose {
namespace {

// Some host would not find the master under its name.
bool store_is_astray(const Cluster& cluster) {
  const predict::Store& store = cluster.store;
  if (!store.used || (!store.host && !store.name_given) || !cluster.is_distributed()) return false;
  return any_of(cluster.members, [&](const Member& member) {
    const IpAddress* address = lookup(store.addresses, member.id);
    return member.id != store.host &&
           (address == nullptr || !store.host || cluster.holders(*address) != HostIds{*store.host});
  });
}

void drop_done(const PathLog& log, Wanted& wanted) {
  std::erase_if(wanted.tcp, [&](const TcpTest& test) {
    return has_run(log[{test.from, test.to, test.address}], test);
  });
  wanted.tcp = sorted_unique(std::move(wanted.tcp));
}

}  // namespace

const std::vector<Lane>& Routes::detours() const {
  if (!detours_) detours_ = possible_detours(cluster);
  return *detours_;
}

Network::Network(const Routes& routes, Unclassified /*tag*/)
    : log(routes.cluster), plan(routes.plan), cluster_(routes.cluster), faults_(find_faults(plan, log)) {
  const Cluster& cluster = cluster_;
  if (dig_in(cluster, faults_, plan)) faults_ = find_faults(plan, log);
  if (!faults_.empty() || !plan.flaws.empty() || store_is_astray(cluster)) detours_ = routes.detours();
  want_next_round();
}

Network::Network(const Routes& routes) : Network(routes, Unclassified()) {
  const auto working = filtered(mapped(detours_, [](const Lane& lane) { return &lane; }),
                                [&](const Lane* lane) { return detour_works(*lane, log); });
  for (Fault& fault : faults_) classify(cluster_, log, working, fault);
  faults_ = without_symptoms(std::move(faults_));
}

// Each stage waits for the one before. Second tries so get a round to themselves.
void Network::want_next_round() {
  Wanted searches;
  search_faults(cluster_, log, faults_, searches);
  if (cluster_.job.passive) return;
  const auto settled = [&] {
    drop_done(log, wanted);
    return wanted.empty();
  };
  for (const Lane& lane : plan.lanes) want_samples(cluster_, lane, wanted);
  if (!settled()) return;
  for (const Lane& lane : plan.lanes) want_confirmations(cluster_, lane, log, wanted);
  // Failed ports wait out a time-out, so the measurement costs a firewall's diagnosis nothing.
  want_loss_tests(plan, log, wanted);
  if (!settled()) return;
  for (const Lane& lane : plan.lanes) want_comparisons(lane, log, wanted);
  if (!settled()) return;
  wanted = std::move(searches);
  if (faults_.empty()) want_handshake_test(plan, log, wanted);
  want_detours();
  if (!settled() || working_detour() != nullptr) return;
  // A detour that mostly passed may have lost a packet.
  for (const Lane& detour : detours_) {
    if (all_of(detour.paths, [&](const Path& path) { return log[path].any_port_open(); })) {
      want_confirmations(cluster_, detour, log, wanted);
    }
  }
  settled();
}

// On a large cluster, another network is tried in full only once it has carried the pairs that fail.
void Network::want_detours() {
  std::set<std::pair<HostId, HostId>> failing;
  for (const Fault& fault : faults_) {
    for (const Path& path : fault.paths) failing.emplace(path.from, path.to);
  }
  for (Lane& detour : detours_) {
    if (!cluster_.seating.is_sampled()) {
      want_detour(cluster_, detour, log, wanted);
      continue;
    }
    auto all = std::exchange(detour.paths, {});
    std::copy_if(all.begin(), all.end(), std::back_inserter(detour.paths), [&](const Path& it) {
      return failing.contains({it.from, it.to});
    });
    want_detour(cluster_, detour, log, wanted);
    const bool is_promising = detour.paths.empty() || detour_works(detour, log);
    detour.paths = std::move(all);
    if (is_promising) want_detour(cluster_, detour, log, wanted);
    if (is_promising && (detour_works(detour, log) ||
                         any_of(detour.paths, [&](const Path& it) { return log[it].tests.empty(); })))
      return;
  }
}

std::vector<Flaw> Network::flaws(std::string_view cause) const {
  return filtered(plan.flaws, [&](const Flaw& flaw) { return flaw.cause == cause; });
}

std::vector<const Fault*> Network::faults(std::string_view cause) const {
  return filtered(mapped(faults_, [](const Fault& fault) { return &fault; }),
                  [&](const Fault* fault) { return fault->cause == cause; });
}

const Lane* Network::working_detour() const {
  return find_first(detours_, [&](const Lane& detour) { return detour_works(detour, log); });
}

void Network::offer_detour(Finding& finding, const Roles& roles) const {
  const Lane* detour = working_detour();
  const bool tried = detour != nullptr;
  // With no traffic allowed, the best guess is still worth printing, as untested.
  if (!tried && cluster_.job.passive && !detours_.empty()) detour = detours_.data();
  // So is a network whose only trouble is blocked ports, which have a finding and a cure of their own.
  if (detour == nullptr && !finding.data.contains("filter")) {
    std::set<Path> filtered_paths;
    for (const Fault* fault : faults("port.blocked"))
      filtered_paths.insert(fault->paths.begin(), fault->paths.end());
    detour = find_first(detours_, [&](const Lane& lane) {
      return all_of(lane.paths, [&](const Path& path) {
        return log[path].any_port_open() || filtered_paths.contains(path);
      });
    });
    // Where the facts rule the library's own choice out, nothing has yet searched the others for open ports.
    if (detour == nullptr && faults_.empty()) {
      detour = find_first(detours_, [&](const Lane& lane) {
        return !any_of(lane.paths, [&](const Path& path) { return log[path].saw(Outcome::no_route); });
      });
    }
  }
  if (detour == nullptr) return;
  if (auto remedy = detour_remedy(cluster_, *detour, log, roles, tried)) {
    finding.remedies.push_back(std::move(*remedy));
    if (tried) finding.data["working_interface"] = detour->ends.begin()->second.label;
  }
}

bool Network::blames(HostId host) const {
  return any_of(faults_, [&](const Fault& fault) { return contains(fault.culprit.hosts, host); });
}

size_t Network::untested_paths() const {
  std::set<Path> untested;
  for (const Lane& lane : plan.lanes) {
    if (lane.use == Lane::Use::spare) continue;
    for (const Path& path : lane.paths) {
      const PathState state = state_of(lane, path, log);
      const bool size_unknown =
          lane.kernel_chooses && !log[path].full_size.passed() && !log[path].full_size.confirmed;
      if (state == PathState::untested || state == PathState::doubtful ||
          (state == PathState::passed && size_unknown)) {
        untested.insert(path);
      }
    }
  }
  return untested.size();
}

}  // namespace allclear::diagnose
