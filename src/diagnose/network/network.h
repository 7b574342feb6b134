#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "diagnose/network/faults.h"
#include "diagnose/network/loss.h"

namespace allclear::diagnose {

// What follows from the facts alone, and so holds from one round to the next.
class Routes {
 public:
  explicit Routes(const Cluster& of) : cluster(of), plan(plan_lanes(of)) {}

  const std::vector<Lane>& detours() const;

  const Cluster& cluster;
  const Plan plan;

 private:
  mutable std::optional<std::vector<Lane>> detours_;
};

// What the TCP experiments so far have shown, and which to run next.
class Network {
 public:
  explicit Network(const Routes& routes);
  // Spares the naming of causes.
  static Wanted wanted_for(const Routes& routes) { return std::move(Network(routes, Unclassified()).wanted); }
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  std::vector<Flaw> flaws(std::string_view cause) const;
  std::vector<const Fault*> faults(std::string_view cause) const;
  bool blames(HostId host) const;
  // Adds the settings that move the job to a network that works, if there is one.
  void offer_detour(Finding& finding, const Roles& roles) const;
  // Whether such settings exist and were tried.
  const Lane* working_detour() const;

  // Paths that the job will take and that have no verdict.
  size_t untested_paths() const;

  const PathLog log;
  Plan plan;
  // Some of it may have been run already.
  Wanted wanted;

 private:
  struct Unclassified {};
  Network(const Routes& routes, Unclassified /*tag*/);

  void want_next_round();
  void want_detours();

  const Cluster& cluster_;
  std::vector<Fault> faults_;
  std::vector<Lane> detours_;
};

}  // namespace allclear::diagnose
