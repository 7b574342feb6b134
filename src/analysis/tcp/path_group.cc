#include "analysis/tcp/path_group.h"

#include "analysis/tcp/retries.h"

namespace allclear::analysis {
namespace {

constexpr int kMaxSamples = 64;
constexpr int kMinSamplesPerPair = 2;
constexpr size_t kMaxComparedPorts = 4;

// Evenly spaced, with both ends.
std::vector<int> spread(const PortRanges& ranges, int most) {
  int total = 0;
  for (const PortRange& range : ranges) total += range.size();
  const int count = std::min(most, total);
  std::vector<int> ports;
  for (int i = 0; i < count; ++i) {
    int offset = count == 1 ? 0 : static_cast<int>(int64_t{i} * (total - 1) / (count - 1));
    for (const PortRange& range : ranges) {
      if (offset >= 0 && offset < range.size()) ports.push_back(range.first + offset);
      offset -= range.size();
    }
  }
  return ports;
}

// Firewall rules use round numbers, so a narrow blocked range usually contains one. If the samples are dense
// enough, the nearest one is moved onto each round number.
std::vector<int> on_round_numbers(std::vector<int> ports, const PortRanges& ranges) {
  constexpr int kRound = 500;
  if (ports.size() < 2) return ports;
  const int spacing = ports[1] - ports[0] + 1;
  for (size_t i = 1; i + 1 < ports.size() && spacing <= kRound; ++i) {
    const int round = (ports[i] + kRound / 2) / kRound * kRound;
    if (2 * std::abs(round - ports[i]) <= spacing && covers(ranges, round) && round != ports[i - 1] &&
        round != ports[i + 1])
      ports[i] = round;
  }
  return ports;
}

// A host with few file descriptors to spare opens fewer listeners.
int samples_affordable(const Member& member) {
  constexpr int64_t kReservedFiles = 32;
  constexpr int64_t kFilesPerSample = 4;
  const int64_t samples = (member.facts.open_files_hard - kReservedFiles) / kFilesPerSample;
  return static_cast<int>(std::clamp<int64_t>(samples, kMinSamplesPerPair, kMaxSamples));
}

std::vector<int> needed_ports(const PathGroup& group, const Path& path, const std::vector<int>& ports) {
  return filtered(ports, [&](int port) { return covers(group.ports.at(path.to), port); });
}

// A pair that tries few ports sends too few packets to show loss, so it exchanges some more.
int exchanges_per_pair(const PeerSchedule& schedule) {
  constexpr size_t kMaxHosts = 32;
  constexpr size_t kExchangesPerHost = 64;
  if (schedule.partners() == 0 || schedule.size() > kMaxHosts) return 0;
  return static_cast<int>(kExchangesPerHost / schedule.partners());
}

bool tries_full_size_on_a_sample(const Cluster& cluster, const PathGroup& group, const Path& path) {
  return group.has_own_ports || (cluster.at(path.to).is_confined() && group.ports.size() > 1);
}

// One port that fails again settles the path, so a few are retested at a time. If they pass, many follow.
std::vector<int> ports_to_retest(const PathGroup& group, const Path& path, const PathRecord& record) {
  constexpr size_t kFew = 4;
  constexpr size_t kMany = 64;
  const auto doubtful = needed_ports(group, path, record.ports_where(&Tally::doubtful));
  const auto failed_again = filtered(doubtful, [&](int port) { return record.ports.at(port).retests > 0; });
  const bool some_passed = any_of(
      record.ports, [](const auto& port) { return port.second.passed() && !port.second.only_sampled; });
  if (seems_rate_limited(record))
    return failed_again.empty() ? spread_over(doubtful, kFew) : spread_over(failed_again, 1);
  if (failed_again.size() >= kFew) return spread_over(failed_again, kFew);
  if (some_passed) return spread_over(doubtful, kMany);
  return failed_again.empty() ? spread_over(doubtful, kFew) : failed_again;
}

// ARP is asked once a second, so heavy loss can silence it for a whole round. With two hosts no other path
// shows that loss, so the blocked ports get more rounds.
std::vector<int> ports_behind_lost_arp(const PathGroup& group, const Path& path, const PathLog& log) {
  constexpr int kRounds = 3;
  const PathRecord& record = log[path];
  if (group.paths.size() > 2 || group.use == Use::spare || !record.arp_failed()) return {};
  // ARP may have got through just in time for the other direction.
  const bool passes_in_reverse = any_of(log.reverse_paths(path), [&](const PathRecord* reverse) {
    return reverse->source == path.address && reverse->any_port_open();
  });
  const int rounds = passes_in_reverse ? kRounds + 1 : kRounds;
  return filtered(needed_ports(group, path, record.ports_where(&Tally::blocked)),
                  [&](int port) { return record.ports.at(port).retests < rounds; });
}

int tries_to_confirm(const Cluster& cluster, const PathRecord& record, size_t probes) {
  constexpr int kFewTries = 4;
  constexpr size_t kMaxHostsForManyTries = 64;
  // With no control port, loss cannot be measured either, so heavy loss is assumed.
  constexpr int kTriesWithNoControl = 32;
  if (seems_rate_limited(record)) return kFewTries;
  // On a large cluster thousands of paths may fail at once.
  if (cluster.schedule.size() > kMaxHostsForManyTries && record.try_fails == 0) return kFewTries;
  const int shared = record.any_port_open() ? 0 : kTriesWithNoControl / static_cast<int>(probes);
  return std::max(tries_to_prove(record), shared);
}

}  // namespace

PathGroup mesh_paths(const Cluster& cluster, Roles roles, const Ends& ends, const HostIds& sources) {
  PathGroup group{.roles = std::move(roles), .ends = ends};
  for (const auto& [to, end] : ends) {
    group.ports[to] = cluster.at(to).ephemeral_ports();
    if (cluster.at(to).is_confined()) group.kernel_chooses = false;
    HostIds senders = cluster.is_distributed() ? cluster.schedule.partners_of(to) : sources;
    // The master's rendezvous clients are added, so that a failure on their paths is one finding.
    if (to == cluster.master() && cluster.schedule.is_sampled()) {
      append(senders, cluster.schedule.star_clients());
      senders = sorted_unique(senders);
      std::erase(senders, cluster.master());
    }
    for (const HostId from : senders) {
      if (std::binary_search(sources.begin(), sources.end(), from))
        group.paths.push_back({from, to, end.address()});
    }
  }
  return group;
}

PathState state_of(const PathGroup& group, const Path& path, const PathLog& log) {
  const PortRanges& needed = group.ports.at(path.to);
  PathState state = PathState::untested;
  for (const auto& [port, tally] : log[path].ports) {
    if (!covers(needed, port)) continue;
    if (tally.blocked()) return PathState::failed;
    if (tally.doubtful()) state = PathState::doubtful;
    if (tally.passed() && state == PathState::untested) state = PathState::passed;
  }
  return state;
}

void want_samples(const Cluster& cluster, const PathGroup& group, Wanted& wanted) {
  const PeerSchedule& schedule = cluster.schedule;
  const int peers = static_cast<int>(schedule.partners());
  std::map<HostId, std::vector<int>> samples;
  for (const auto& [to, ranges] : group.ports) {
    const int most = group.use == Use::spare ? 0 : samples_affordable(cluster.at(to));
    samples[to] = on_round_numbers(spread(ranges, most), ranges);
  }
  // A star has few paths, so each of them can test every sample.
  const bool in_full = schedule.size() <= kMaxHostsSampledInFull || group.ports.size() == 1;
  // The kernel's own port is one of a pair's two.
  const int fewest = kMinSamplesPerPair - (group.kernel_chooses ? 1 : 0);

  for (const Path& path : group.paths) {
    const std::vector<int>& ports = samples[path.to];
    const int total = static_cast<int>(ports.size());
    // The share follows the distance on the ring, so that each host covers every sample both as sender and as
    // receiver.
    const int place = in_full ? 0 : static_cast<int>(schedule.peer_index(path.from, path.to));
    const int parts = in_full ? 1 : peers;
    const int first = place * total / parts;
    const int share = std::min(total, std::max(fewest, (place + 1) * total / parts - first));
    TcpTest test = path.test(TcpPurpose::sample);
    test.probes.reserve(share + 1);
    if (group.kernel_chooses) test.probes.push_back({kEphemeralPort, kFullSize});
    for (int i = 0; i < share; ++i) test.probes.push_back({ports[(first + i) % total]});
    if (test.probes.empty()) continue;
    if (tries_full_size_on_a_sample(cluster, group, path)) test.probes.back().packet = kFullSize;
    if (group.use != Use::spare) test.exchanges = exchanges_per_pair(schedule);
    wanted.tcp.push_back(std::move(test));
  }
}

void want_confirmations(const Cluster& cluster, const PathGroup& group, const PathLog& log, Wanted& wanted) {
  for (const Path& path : group.paths) {
    const PathRecord& record = log[path];
    TcpTest test = path.test(TcpPurpose::confirm);
    test.source_port = kNextPort;
    const PathState state = state_of(group, path, log);
    const bool size_untried = record.full_size_bytes == 0;
    if (state == PathState::doubtful) {
      test.probes = mapped(ports_to_retest(group, path, record), [](int port) { return ConnectProbe{port}; });
      if (group.kernel_chooses && size_untried) test.probes.push_back({kEphemeralPort, kFullSize});
    }
    if (state == PathState::failed) {
      for (const int port : ports_behind_lost_arp(group, path, log)) test.probes.push_back({port});
    }
    // The connection that was to carry the full-size packets was lost.
    const auto has_failed = [](const auto& port) { return port.second.failures > 0; };
    if (state == PathState::passed && size_untried && any_of(record.ports, has_failed) &&
        (group.kernel_chooses || tries_full_size_on_a_sample(cluster, group, path))) {
      const auto open = needed_ports(group, path, record.ports_where(&Tally::passed));
      test.probes.push_back({open[0], kFullSize});
    }
    if (record.full_size.doubtful()) test.probes.push_back({port_for_sizes(record), kFullSize});
    if (test.probes.empty()) continue;
    test.tries = tries_to_confirm(cluster, record, test.probes.size());
    add_control(record, test);
    want_again(record, std::move(test), wanted);
  }
}

void want_comparisons(const PathGroup& group, const PathLog& log, Wanted& wanted) {
  if (group.ports.size() <= kMaxHostsSampledInFull) return;
  // One port for each failing receiver and sender, unless one already chosen fails for it too.
  std::vector<int> compared_ports;
  std::set<HostId> receivers;
  std::set<HostId> senders;
  for (const Path& path : group.paths) {
    const auto blocked = needed_ports(group, path, log[path].ports_where(&Tally::blocked));
    if (blocked.empty()) continue;
    const bool is_new = !receivers.contains(path.to) && !senders.contains(path.from);
    const bool shown = any_of(compared_ports, [&](int port) { return log[path].failed(port); });
    if (is_new && !shown && compared_ports.size() < kMaxComparedPorts) compared_ports.push_back(blocked[0]);
    receivers.insert(path.to);
    senders.insert(path.from);
  }
  for (const Path& path : group.paths) {
    const bool suspect = receivers.contains(path.to) || senders.contains(path.from);
    if (!suspect || state_of(group, path, log) != PathState::passed) continue;
    TcpTest test = path.test(TcpPurpose::sample);
    for (const int port : compared_ports) {
      if (covers(group.ports.at(path.to), port) && !log[path].ports.contains(port))
        test.probes.push_back({port});
    }
    if (!test.probes.empty()) wanted.tcp.push_back(std::move(test));
  }
}

}  // namespace allclear::analysis
