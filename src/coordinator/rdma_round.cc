#include <functional>
#include <unordered_map>

#include "coordinator/rdma_sides.h"
#include "coordinator/rounds.h"

namespace allclear::coordinator {
namespace {

// The least time without progress after which a step is given up. Without persistence mode, CUDA takes
// seconds to start.
constexpr os::Millis kTimeToOpenGpu{20'000};
constexpr os::Millis kTimeForStep{10'000};
// A driver that had less time than this may only be slow, so the hang stays unconfirmed.
constexpr os::Millis kTimeToConfirmHang{5'000};
constexpr os::Millis kLongestTransferTimeout{10'000};

// A batch that is tried again after a hang gets all the time that can be spared.
enum class Attempt { first, after_hang };

bool confirms(const RdmaTest& test) { return test.purpose == RdmaPurpose::confirm; }
bool uses_gpu(const RdmaTest& test) { return !test.from.gpu.empty() || !test.to.gpu.empty(); }

bool fits(RdmaStep step, const RdmaSideState& state) {
  if (!state.result) return state.address.has_value() && step != RdmaStep::close;
  const bool intact = state.result->outcome == RdmaOutcome::intact;
  return intact == (state.result->stage == RdmaStage::done) && (!intact || step == RdmaStep::close);
}

// Under srun every node is sent every byte, so the addresses go only once.
void list_only_lost_peers(RdmaRequest& request) {
  auto& lost = request.lost_peers.emplace();
  for (int side = 0; side < std::ssize(request.peers); ++side) {
    if (!request.peers[side]) lost.push_back(side);
  }
  request.peers = {};
}

class RdmaBatch {
 public:
  RdmaBatch(AgentPool& agents, const std::vector<RdmaTest>& tests, const Evidence& evidence, Attempt attempt)
      : agents_(agents), tests_(tests), evidence_(evidence), attempt_(attempt) {
    test_sides_.reserve(tests.size());
    for (const RdmaTest& test : tests) test_sides_.push_back({add_side(test, false), add_side(test, true)});
  }

  // Leaves out the tests of hosts that missed a step.
  RdmaResults run() {
    for (const RdmaStep step : {RdmaStep::open, RdmaStep::connect, RdmaStep::transfer, RdmaStep::close})
      run_step(step);
    RdmaResults results;
    results.reserve(tests_.size());
    for (size_t i = 0; i < tests_.size(); ++i) {
      const RdmaSideState* sender = state_at(test_sides_[i].first);
      const RdmaSideState* target = state_at(test_sides_[i].second);
      if (sender != nullptr && target != nullptr)
        results.push_back({tests_[i], merged(*sender->result, *target->result)});
    }
    return results;
  }

  // Whether every step in which a worker hung gave it long enough to rule out a slow driver.
  bool gave_ample_time() const { return gave_ample_time_; }

 private:
  struct SideRef {
    HostId host = 0;
    size_t side = 0;
  };

  struct HostSides {
    // A test and which end of it this host is. A large cluster has too many to copy.
    std::vector<std::pair<const RdmaTest*, bool>> sides;
    std::vector<RdmaSideState> states;
  };

  SideRef add_side(const RdmaTest& test, bool target) {
    const HostId host = target ? test.to.host : test.from.host;
    auto& sides = by_host_[host].sides;
    sides.emplace_back(&test, target);
    return {host, sides.size() - 1};
  }

  // Null once its host has missed a step.
  const RdmaSideState* state_at(SideRef ref) const {
    const HostSides* own = lookup(by_host_, ref.host);
    return own != nullptr ? &own->states[ref.side] : nullptr;
  }

  // An HCA reports a lost packet in half a second. This timeout is for one that does not, and for libfabric.
  // The more hosts there are, the further apart they begin a step.
  os::Millis transfer_timeout() const {
    const int host_count = static_cast<int>(std::min<size_t>(evidence_.hosts.size(), 256));
    const os::Millis skew(10 * host_count);
    if (!any_of(tests_, confirms)) return os::Millis(1000) + skew;
    return std::clamp(agents_.time_for_step() / 30, os::Millis(2000), kLongestTransferTimeout) + skew;
  }

  // For the whole of a step, however much progress it makes.
  os::Millis budget() const {
    return std::max(agents_.time_for_step() / 2, transfer_timeout() + os::Millis(2000));
  }

  // A step ends early if nothing happens for this long, which leaves time to try again alone.
  os::Millis silence(RdmaStep step) const {
    // A transfer reports no progress, but it stops by itself when nothing completes.
    if (attempt_ == Attempt::after_hang || step == RdmaStep::transfer) return budget();
    const bool opens_gpu = step == RdmaStep::open && any_of(tests_, uses_gpu);
    const os::Millis least = opens_gpu ? kTimeToOpenGpu : kTimeForStep;
    return std::max(std::min(least, agents_.time_for_step() / 3), agents_.time_for_step() / 6);
  }

  // A side is given its peer only while both are ready, as their agents reported in the last step.
  void add_peers(std::map<HostId, Request>& requests) const {
    std::vector<RdmaRequest*> of_host(evidence_.hosts.size());
    for (auto& [host, request] : requests) {
      request.rdma->peers.resize(by_host_.at(host).sides.size());
      of_host[host] = &*request.rdma;
    }
    for (const auto& [from, to] : test_sides_) {
      const RdmaSideState* sender = state_at(from);
      const RdmaSideState* target = state_at(to);
      if (sender == nullptr || target == nullptr || sender->result || target->result) continue;
      of_host[from.host]->peers[from.side] = target->address;
      of_host[to.host]->peers[to.side] = sender->address;
    }
  }

  std::map<HostId, Request> requests_for(RdmaStep step) const {
    const auto timeout_ms = static_cast<int>(transfer_timeout().count());
    const auto silence_ms = static_cast<int>(silence(step).count());
    std::map<HostId, Request> requests;
    for (const auto& [host, own] : by_host_) {
      RdmaRequest request{.step = step, .patience_ms = timeout_ms, .silence_ms = silence_ms};
      if (step == RdmaStep::open) {
        request.sides = mapped(own.sides, [](const auto& side) {
          return RdmaSide{*side.first, side.second};
        });
        request.environment = evidence_.job.over({});
      }
      requests[host].rdma = std::move(request);
    }
    if (step == RdmaStep::connect || step == RdmaStep::transfer) add_peers(requests);
    if (step == RdmaStep::transfer) {
      for (auto& [host, request] : requests) list_only_lost_peers(*request.rdma);
    }
    return requests;
  }

  void run_step(RdmaStep step) {
    const bool is_retry = attempt_ == Attempt::after_hang || any_of(tests_, confirms);
    const os::Millis allowed = budget();
    const size_t hung_before = hung_sides();
    auto requests = requests_for(step);
    // The replies replace all but the addresses, and a large cluster has no room for both.
    std::map<HostId, std::vector<std::optional<RdmaAddress>>> addresses;
    for (auto& [host, own] : by_host_)
      addresses[host] = mapped(std::exchange(own.states, {}), std::mem_fn(&RdmaSideState::address));
    auto replies = agents_.ask_within(allowed, std::move(requests),
                                      is_retry ? "Trying failed RDMA paths again" : "Testing RDMA paths");
    for (auto& [host, reply] : replies) {
      HostSides& own = by_host_.at(host);
      auto& known = addresses[host];
      for (size_t i = 0; i < std::min(known.size(), reply.rdma.size()); ++i)
        reply.rdma[i].address = std::move(known[i]);
      own.states = std::move(reply.rdma);
      if (own.states.size() != own.sides.size() ||
          !all_of(own.states, [&](const RdmaSideState& state) { return fits(step, state); })) {
        agents_.reject(host, "its results do not match the RDMA tests that it was given");
      }
    }
    std::erase_if(by_host_, [&](const auto& entry) {
      return !replies.contains(entry.first) || !agents_.is_ready(entry.first);
    });
    const os::Millis ample = any_of(tests_, uses_gpu) ? kTimeToOpenGpu / 2 : kTimeToConfirmHang;
    if (allowed < ample && hung_sides() > hung_before) gave_ample_time_ = false;
  }

  size_t hung_sides() const {
    size_t count = 0;
    for (const auto& [host, own] : by_host_) {
      count += std::ranges::count_if(own.states, [](const RdmaSideState& state) {
        return state.result && state.result->outcome == RdmaOutcome::hung;
      });
    }
    return count;
  }

  AgentPool& agents_;
  const std::vector<RdmaTest>& tests_;
  const Evidence& evidence_;
  const Attempt attempt_;
  bool gave_ample_time_ = true;
  std::vector<std::pair<SideRef, SideRef>> test_sides_;  // the sender and the target of each test
  std::unordered_map<HostId, HostSides> by_host_;
};

bool can_run(const AgentPool& agents, const RdmaTest& test) {
  return agents.is_ready(test.from.host) && agents.is_ready(test.to.host);
}

// Many workers that start together can be slow enough to look hung. So one of each host is tried alone. If it
// hangs again, that host is settled. If not, the host's other tests are run again, with more time.
void retry_hangs(AgentPool& agents, const Evidence& evidence, RdmaResults& results) {
  for (bool is_alone = true; agents.time_left() / 2 >= kTimeToConfirmHang; is_alone = !is_alone) {
    const auto hung =
        filtered(unsettled_hangs(results), [&](const RdmaTest& test) { return can_run(agents, test); });
    if (hung.empty()) return;
    const auto tests = is_alone ? one_worker_per_host(hung) : hung;
    RdmaBatch batch(agents, tests, evidence, Attempt::after_hang);
    for (auto& [test, result] : batch.run()) {
      result.hung_alone = result.outcome == RdmaOutcome::hung && is_alone && batch.gave_ample_time();
      std::ranges::find(results, test, &RdmaResults::value_type::test)->result = std::move(result);
    }
  }
}

}  // namespace

void run_rdma_round(AgentPool& agents, std::vector<RdmaTest> tests, Evidence& evidence) {
  std::erase_if(tests, [&](const RdmaTest& test) { return !can_run(agents, test); });
  evidence.rdma.reserve(evidence.rdma.size() + tests.size());
  const auto batches = batches_of(std::exchange(tests, {}));
  for (const auto& batch : batches) {
    if (agents.time_left() <= os::Millis(0)) return;
    RdmaResults results = RdmaBatch(agents, batch, evidence, Attempt::first).run();
    retry_hangs(agents, evidence, results);
    evidence.rdma.insert(evidence.rdma.end(), std::make_move_iterator(results.begin()),
                         std::make_move_iterator(results.end()));
  }
}

}  // namespace allclear::coordinator
