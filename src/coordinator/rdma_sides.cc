#include "coordinator/rdma_sides.h"

#include <set>

#include "base/containers.h"

namespace allclear::coordinator {
namespace {

// Failures of the path, the most informative first. Any other failure is that of a call at one end.
constexpr std::array kPathOutcomes{RdmaOutcome::failed, RdmaOutcome::timed_out, RdmaOutcome::corrupt};

// A failure at one end makes the other fail too, but later, or with less detail.
auto precedence(const RdmaResult& result) {
  const auto* found = std::find(kPathOutcomes.begin(), kPathOutcomes.end(), result.outcome);
  return std::pair(result.stage, found == kPathOutcomes.end() ? -1 : found - kPathOutcomes.begin());
}

}  // namespace

std::vector<std::vector<RdmaTest>> batches_of(const std::vector<RdmaTest>& tests) {
  using Load = std::map<std::pair<int, std::string_view>, int>;
  std::vector<Load> loads;
  std::vector<std::vector<RdmaTest>> batches;
  for (const RdmaTest& test : tests) {
    const Load::key_type from{test.from.host, test.from.device};
    const Load::key_type to{test.to.host, test.to.device};
    const int most = kMaxSidesAtOnce - (from == to ? 2 : 1);
    size_t batch = 0;
    while (batch < loads.size() && std::max(loads[batch][from], loads[batch][to]) > most) ++batch;
    loads.resize(std::max(loads.size(), batch + 1));
    batches.resize(loads.size());
    ++loads[batch][from];
    ++loads[batch][to];
    batches[batch].push_back(test);
  }
  return batches;
}

RdmaResult merged(const RdmaResult& sender, const RdmaResult& target) {
  const bool at_target = precedence(target) < precedence(sender);
  RdmaResult result = at_target ? target : sender;
  result.at_target = at_target && !contains(kPathOutcomes, result.outcome);
  result.mtu = std::max(sender.mtu, target.mtu);
  result.latency_us = sender.latency_us;
  result.risen_at_sender = sender.risen_at_sender;
  result.risen_at_target = target.risen_at_sender;
  return result;
}

std::vector<RdmaTest> unsettled_hangs(const RdmaResults& results) {
  std::set<HostId> settled;
  for (const auto& [test, result] : results) {
    if (result.hung_alone) settled.insert(result.at_target ? test.to.host : test.from.host);
  }
  std::vector<RdmaTest> tests;
  for (const auto& [test, result] : results) {
    const HostId host = result.at_target ? test.to.host : test.from.host;
    if (result.is_unconfirmed_hang() && !settled.contains(host)) tests.push_back(test);
  }
  return tests;
}

std::vector<RdmaTest> one_worker_per_host(const std::vector<RdmaTest>& tests) {
  std::map<HostId, std::pair<std::string, std::string>> workers;
  const auto fits = [&](const RdmaEnd& end) {
    return !workers.contains(end.host) || workers.at(end.host) == std::pair(end.device, end.gpu);
  };
  std::vector<RdmaTest> chosen;
  for (const RdmaTest& test : tests) {
    if (!fits(test.from) || !fits(test.to)) continue;
    for (const RdmaEnd& end : {test.from, test.to}) workers[end.host] = {end.device, end.gpu};
    chosen.push_back(test);
  }
  return chosen;
}

}  // namespace allclear::coordinator
