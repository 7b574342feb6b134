#include <random>

#include "coordinator/rounds.h"

namespace allclear::coordinator {
namespace {

constexpr size_t kNonceDigits = 16;
// The rate of a port search, from one host.
constexpr int kSearchPortsPerSecond = 4000;
// Slower than any usual limit on the rate of connections, which must not be mistaken for loss.
constexpr int kSlowHandshakesPerSecond = 16;
// The pauses while another check holds the ports are random, so that two checks do not collide again.
constexpr int kFirstPauseMs = 40;
constexpr int kMaxPauseMs = 640;

int rate_limit(TcpPurpose purpose) {
  if (purpose == TcpPurpose::search) return kSearchPortsPerSecond;
  return purpose == TcpPurpose::handshake_loss ? kSlowHandshakesPerSecond : 0;
}

// A first try may be short, because a failure is tried again. The second outlasts the kernel's first
// retransmission, which comes after a second. Many hosts at once keep each other waiting.
int timeout_ms(TcpPurpose purpose, size_t hosts, int round_trip_us) {
  const int margin = 4 * std::min(round_trip_us / 1000, 1000);
  const int host_count = static_cast<int>(std::min<size_t>(hosts, 256));
  if (purpose == TcpPurpose::sample) return 500 + 20 * host_count + margin;
  if (purpose == TcpPurpose::confirm) return 1200 + 10 * host_count + margin;
  return purpose == TcpPurpose::loss ? 600 + margin : 300 + margin;
}

std::string describe(const std::vector<TcpTest>& tests) {
  const auto any = [&](TcpPurpose purpose) {
    return any_of(tests, [&](const TcpTest& test) { return test.purpose == purpose; });
  };
  if (any(TcpPurpose::search)) return "Searching for open ports";
  if (any(TcpPurpose::packet_size)) return "Finding the largest packet that passes";
  if (any(TcpPurpose::confirm)) return "Trying failed paths again";
  if (any(TcpPurpose::loss) || any(TcpPurpose::handshake_loss)) return "Measuring packet loss";
  return any(TcpPurpose::cure) ? "Testing the fix" : "Testing TCP paths";
}

class TcpRound {
 public:
  TcpRound(AgentPool& agents, const std::vector<TcpTest>& tests, Evidence& evidence)
      : agents_(agents), tests_(tests), evidence_(evidence) {
    for (const auto& done : evidence.tcp) round_trip_us_ = std::max(round_trip_us_, done.result.latency_us);
  }

  os::Millis duration() const {
    int longest = 0;
    int64_t paced_us = 0;
    for (const TcpTest& test : tests_) {
      longest = std::max({longest, timeout_of(test), retry_ms(test) * test.tries});
      if (const int rate = rate_limit(test.purpose); rate > 0)
        paced_us += std::ssize(test.probes) * test.tries * 1'000'000 / rate;
    }
    return os::Millis(longest + paced_us / 1000);
  }

  bool run() {
    const std::string activity = describe(tests_);
    listen(activity);
    const auto requests = connect_requests();
    const auto replies = agents_.ask(requests, 3 * duration() + slowed_by_descriptors(), activity);
    // A receiver that froze or died meanwhile is found out here, before its silence is taken for a
    // firewall's.
    const auto released = release(activity);

    std::map<std::pair<HostId, int>, int> received;
    for (const auto& [host, reply] : released) {
      for (const auto& [tag, count] : reply.segments_received) received[{host, tag}] = count;
    }

    evidence_.tcp.reserve(evidence_.tcp.size() + tests_.size());
    std::map<HostId, size_t> next;
    bool complete = true;
    for (const TcpTest& test : tests_) {
      const size_t index = next[test.from];
      ++next[test.from];
      const Reply* reply = lookup(replies, test.from);
      if (reply == nullptr || !released.contains(test.to)) {
        complete &= !agents_.is_ready(test.from) || !agents_.is_ready(test.to);
      } else if (index >= reply->dialled.size() ||
                 reply->dialled[index].answers.size() != test.probes.size()) {
        agents_.reject(test.from, "its results do not match the tests that it was given");
      } else {
        evidence_.tcp.push_back({test, reply->dialled[index]});
        // If nothing was sent again, a late answer only shows that a host was busy.
        if (!released.at(test.to).has_resent) evidence_.tcp.back().result.delayed = 0;
        int tag = requests.at(test.from).dials[index].first_tag;
        for (SegmentCount& segments : evidence_.tcp.back().result.segments) {
          if (const int* count = lookup(received, std::pair(test.to, tag))) segments.received = *count;
          ++tag;
        }
      }
    }
    return complete;
  }

 private:
  int timeout_of(const TcpTest& test) const {
    return timeout_ms(test.purpose, evidence_.hosts.size(), round_trip_us_);
  }

  // The peer's kernel answers a SYN however busy its agent is, so a lone try need not wait as long for that.
  int handshake_ms(const TcpTest& test) const {
    constexpr int kTimeForAgentMs = 200;
    const bool is_first_look = test.purpose == TcpPurpose::sample || test.purpose == TcpPurpose::search;
    return is_first_look && test.tries <= 1 ? timeout_of(test) - kTimeForAgentMs : 0;
  }

  // The tries fill two thirds of the timeout, and each has time for an answer before the next starts.
  int retry_ms(const TcpTest& test) const {
    constexpr int kMinRetryMs = 5;
    if (test.tries <= 1) return 0;
    return std::max(timeout_of(test) * 2 / 3 / test.tries,
                    kMinRetryMs + 2 * std::min(round_trip_us_ / 1000, 100));
  }

  // A sender with few descriptors makes its connections in batches, and each batch may time out.
  os::Millis slowed_by_descriptors() const {
    std::map<HostId, int64_t> probes;
    int64_t batches = 0;
    for (const TcpTest& test : tests_) {
      probes[test.from] += std::ssize(test.probes) * (test.tries > 1 ? 2 : 1);
      const int64_t at_once =
          std::clamp<int64_t>(evidence_.hosts[test.from].facts->open_files_hard / 8, 1, 4096);
      batches = std::max(batches, probes[test.from] / at_once);
    }
    return duration() * batches;
  }

  void listen(const std::string& activity) {
    std::map<std::pair<HostId, IpAddress>, std::vector<int>> wanted;
    for (const TcpTest& test : tests_) {
      std::vector<int>& ports = wanted[{test.to, test.address}];
      for (const ConnectProbe& probe : test.probes) ports.push_back(probe.port);
      if (test.control_port != 0) ports.push_back(test.control_port);
    }
    for (auto& [end, ports] : wanted) {
      auto& request = listens_[end.first].listen;
      if (!request) request = ListenRequest{os::random_hex(kNonceDigits)};
      request->bindings.push_back({end.second, sorted_unique(std::move(ports))});
    }
    auto replies = agents_.ask(listens_, {}, activity);
    // Checks take turns at the ports. One that waits holds none, or two could wait for each other.
    const os::Time give_up = os::now() + agents_.time_left() / 2;
    const auto is_contended = [](const auto& reply) { return reply.second.ports_contended; };
    for (int longest = kFirstPauseMs; any_of(replies, is_contended) && os::now() < give_up;
         longest = std::min(2 * longest, kMaxPauseMs)) {
      const std::string waiting = "Waiting for another check of these hosts";
      release(waiting);
      pause_up_to(longest);
      replies = agents_.ask(listens_, {}, waiting);
    }
    for (const auto& [host, reply] : replies) record_bound_ports(host, reply.bound);
  }

  void pause_up_to(int milliseconds) {
    std::random_device random;
    const os::Time until = os::now() + os::Millis(std::uniform_int_distribution(0, milliseconds)(random));
    while (os::now() < until) agents_.step();
  }

  std::map<HostId, Reply> release(const std::string& activity) {
    std::map<HostId, Request> releases;
    for (const auto& [host, request] : listens_) releases[host].listen.emplace();
    return agents_.ask(releases, {}, activity);
  }

  void record_bound_ports(HostId host, const std::vector<std::vector<int>>& bound) {
    const auto& bindings = listens_.at(host).listen->bindings;
    const auto fits = [](const Binding& binding, const std::vector<int>& ports) {
      return std::equal(
          binding.ports.begin(), binding.ports.end(), ports.begin(), ports.end(), [](int asked, int held) {
            return held == 0 || held == asked || (asked == kEphemeralPort && held > 0 && held <= kLastPort);
          });
    };
    if (!std::equal(bindings.begin(), bindings.end(), bound.begin(), bound.end(), fits))
      return agents_.reject(host, "it bound different ports from those it was asked to");
    bound_ports_[host] = bound;
  }

  // 0 if the receiver could not bind it, and then no connection is made.
  int bound_port(const TcpTest& test, int port) const {
    const auto* bound = lookup(bound_ports_, test.to);
    if (bound == nullptr || !agents_.is_ready(test.to)) return 0;
    const auto& bindings = listens_.at(test.to).listen->bindings;
    const auto binding = std::ranges::find(bindings, test.address, &Binding::address);
    return (*bound)[binding - bindings.begin()]
                   [std::ranges::lower_bound(binding->ports, port) - binding->ports.begin()];
  }

  std::map<HostId, Request> connect_requests() {
    std::map<HostId, Request> requests;
    int next_tag = 1;
    for (const TcpTest& test : tests_) {
      ConnectBatch batch{test.address, listens_.at(test.to).listen->nonce, test.probes, timeout_of(test)};
      for (ConnectProbe& probe : batch.probes) probe.port = bound_port(test, probe.port);
      batch.handshake_ms = handshake_ms(test);
      batch.per_second = rate_limit(test.purpose);
      batch.tries = test.tries;
      batch.retry_ms = retry_ms(test);
      batch.exchanges = test.exchanges;
      if (test.control_port != 0 && agents_.is_ready(test.to)) {
        batch.control_port = bound_port(test, test.control_port);
        batch.control_source_port = test.control_source_port;
      }
      if (test.purpose == TcpPurpose::loss) {
        batch.first_tag = next_tag;
        next_tag += static_cast<int>(test.probes.size());
      }
      batch.source_port = test.source_port;
      batch.trace = test.purpose == TcpPurpose::confirm || test.purpose == TcpPurpose::source;
      requests[test.from].dials.push_back(std::move(batch));
    }
    return requests;
  }

  AgentPool& agents_;
  const std::vector<TcpTest>& tests_;
  Evidence& evidence_;
  int round_trip_us_ = 0;
  std::map<HostId, Request> listens_;
  std::map<HostId, std::vector<std::vector<int>>> bound_ports_;  // as `listens_` lists them
};

void announce_searches(const std::vector<TcpTest>& tests, const Evidence& evidence,
                       const Progress& progress) {
  for (const TcpTest& test : tests) {
    const auto continues = [&](const auto& done) {
      return done.test.purpose == TcpPurpose::search && done.test.from == test.from &&
             done.test.to == test.to;
    };
    if (test.purpose != TcpPurpose::search || any_of(evidence.tcp, continues)) continue;
    progress.announce(sformat(
        "Searching for open ports from {} to {}: about 1,200 connections{}, {} a second "
        "(--no-port-search turns this off)",
        evidence.hosts[test.from].name, evidence.hosts[test.to].name,
        test.tries > 1 ? sformat(", each tried up to {} times", test.tries) : "", kSearchPortsPerSecond));
  }
}

}  // namespace

bool run_tcp_round(AgentPool& agents, const std::vector<TcpTest>& tests, Evidence& evidence,
                   const Progress& progress) {
  TcpRound round(agents, tests, evidence);
  // A healthy first round ends long before its timeout, so it is always worth starting.
  if (!evidence.tcp.empty() && agents.time_left() < round.duration()) return false;
  announce_searches(tests, evidence, progress);
  return round.run();
}

}  // namespace allclear::coordinator
