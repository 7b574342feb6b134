#include "coordinator/agent_pool.h"

#include <functional>

#include "os/process_state.h"
#include "wire/json.h"
#include "wire/messages.h"

namespace allclear::coordinator {
namespace {

// Key exchanges cost processor time, and copies of the binary share a link. A login that makes no
// progress, as to a dead host, is no longer counted.
constexpr size_t kLoginsAtOnce = 32;
constexpr os::Millis kBaseTimeout{60'000};
constexpr os::Millis kTimeoutPerHost{250};
constexpr os::Millis kSlowLogin{2000};
constexpr os::Millis kHeartbeat{1000};
constexpr os::Millis kStep{50};
constexpr os::Millis kSweepInterval{20};
constexpr os::Millis kTimeToExit{1000};
constexpr int kMaxLogins = 4;
// Each step leaves out the nodes that the last one found silent.
constexpr int kMaxSteps = 3;
// This much of --timeout is reserved for ending the agents and writing the report.
constexpr os::Millis kShutdownTime{250};

// A busy sshd or jump host also drops connections before the key exchange.
bool should_retry(const AgentState& state) {
  return state.status == AgentStatus::timed_out || state.status == AgentStatus::stalled ||
         (state.status == AgentStatus::other &&
          (has(state.detail, "Connection closed") || has(state.detail, "Connection reset")));
}

// A dead host, a firewall or a black hole fails in the same way each time, and lets no retransmission
// through.
bool may_be_transient(const AgentSession& earlier, const AgentSession& later) {
  return should_retry(later.state()) && (earlier.state().status != later.state().status ||
                                         earlier.link().has_recovered() || later.link().has_recovered());
}

}  // namespace

os::Millis default_timeout(size_t hosts) {
  return kBaseTimeout + kTimeoutPerHost * (hosts - std::min(hosts, kLoginsAtOnce));
}

AgentPool::AgentPool(std::vector<Host>& hosts, const CheckConfig& config, const Progress& progress)
    : hosts_(hosts),
      access_(config.job.access),
      progress_(progress),
      timeout_(config.timeout),
      patience_(config.open_ended ? std::min(timeout_, 2 * kBaseTimeout) : timeout_),
      timeouts_(patience_),
      bootstrap_(config.agent_path),
      current_(hosts.size()) {
  os::raise_file_limit();
  restart_clock();
}

void AgentPool::restart_clock() { deadline_ = os::now() + timeout_ - std::min(kShutdownTime, timeout_ / 10); }

os::Millis AgentPool::scaled(os::Millis limit) const {
  return std::max(limit, limit * patience_.count() / kBaseTimeout.count());
}

os::Millis AgentPool::time_left() const {
  return os::Millis(os::was_interrupted() ? 0 : os::millis_until(deadline_));
}

AgentPool::~AgentPool() {
  const auto wait_for_exits = [&](os::Time until) {
    const auto has_exited = [](const auto& process) { return process.has_exited(); };
    while (os::now() < until && !(all_of(sessions_, has_exited) && all_of(steps_, has_exited)))
      children_.wait(os::Millis(5));
  };
  for (AgentSession& session : sessions_) session.hang_up();
  for (SrunStep& step : steps_) step.hang_up();
  wait_for_exits(std::min(os::now() + kTimeToExit, deadline_ + kShutdownTime / 2));
  for (SrunStep& step : steps_) step.cancel();
  if (!steps_.empty()) wait_for_exits(os::now() + kTimeToExit);
  for (const SrunStep& step : steps_) step.cancel_without_srun();
}

void AgentPool::start_session(HostId host) {
  current_[host] = &sessions_.emplace_back(children_, bootstrap_, timeouts_, access_, hosts_[host], host);
}

void AgentPool::record_losses() {
  for (size_t id = 0; id < hosts_.size(); ++id) {
    if (current_[id] != nullptr && current_[id]->is_lost() && hosts_[id].agent.status == AgentStatus::ok)
      hosts_[id].agent = current_[id]->state();
  }
}

void AgentPool::step() {
  children_.wait(kStep);
  // If every wake-up swept all sessions, the cost would be quadratic in the number of hosts.
  if (os::now() < next_sweep_) return;
  next_sweep_ = os::now() + kSweepInterval;
  const bool beat = os::now() >= next_heartbeat_;
  if (beat) next_heartbeat_ = os::now() + kHeartbeat;
  if (beat && !is_supervising_ && access_.launcher == LauncherKind::ssh && !sessions_.empty()) {
    const auto connections = os::tcp_connections();
    for (AgentSession& session : sessions_) session.watch_link(connections);
  }
  // Copies of the binary can fill this host's link, so while one moves, other logins may just be waiting.
  bool copies_move = false;
  const bool shares_link = count_sessions(&AgentSession::is_copying) > 1;
  for (AgentSession& session : sessions_) copies_move |= session.copy_may_move(shares_link);
  for (AgentSession& session : sessions_) {
    if (beat) session.send_heartbeat();
    if (copies_move && session.is_starting()) session.reset_silence();
    if (!is_supervising_ || session.is_starting()) session.check_silence();
  }
  for (SrunStep* srun : steps_in_use()) {
    if (beat) srun->broadcast("");
    if (!is_supervising_) srun->check_silence();
  }
}

std::vector<SrunStep*> AgentPool::steps_in_use() {
  std::vector<SrunStep*> in_use;
  for (SrunStep& srun : steps_) {
    if (!srun.is_cancelled()) in_use.push_back(&srun);
  }
  return in_use;
}

bool AgentPool::launch_wave(const HostIds& hosts, os::Time deadline) {
  const auto is_busy = [](const AgentSession& session) {
    return session.is_copying() || (session.is_starting() && session.silence() < kSlowLogin);
  };
  size_t next = 0;
  size_t ready = 0;
  os::Time last_arrival = os::now();
  while ((next < hosts.size() || count_sessions(&AgentSession::is_starting) > 0) && os::now() < deadline) {
    for (size_t busy = std::ranges::count_if(sessions_, is_busy); next < hosts.size() && busy < kLoginsAtOnce;
         ++busy, ++next)
      start_session(hosts[next]);
    const size_t now_ready = count_sessions(&AgentSession::is_ready);
    if (now_ready > ready) last_arrival = os::now();
    ready = now_ready;
    progress_.waiting(sformat("Reaching hosts: {} of {}", ready, hosts_.size()));
    step();
  }
  const bool are_stragglers = ready > 0 && os::now() - last_arrival > kStragglerDelay;
  // If copies share the link, or logins queue and still succeed, time was too short and no host is to blame.
  const bool is_congested = count_sessions(&AgentSession::is_copying) > 1 ||
                            (ready > 0 && !are_stragglers && hosts.size() > kLoginsAtOnce);
  for (AgentSession& session : sessions_) {
    if (!session.is_starting()) continue;
    if (is_congested) {
      session.lose(AgentStatus::out_of_time, "");
    } else {
      session.time_out(are_stragglers);
    }
  }
  return !is_congested || os::now() < deadline;
}

void AgentPool::launch_steps(std::vector<StepNodes> groups, os::Time deadline) {
  for (int tries = 0; tries < kMaxSteps && !groups.empty() && os::now() < deadline; ++tries) {
    const auto started = mapped(groups, [&](const StepNodes& nodes) {
      return &steps_.emplace_back(children_, bootstrap_, access_, hosts_, nodes, timeouts_);
    });
    const os::Time limit = std::min(deadline, os::now() + timeouts_.login);
    for (; any_of(started, std::mem_fn(&SrunStep::awaits_logins)) && os::now() < limit; step()) {
      size_t logins = 0;
      for (const SrunStep* srun : steps_in_use()) logins += srun->logins();
      progress_.waiting(sformat("Reaching hosts: {} of {}", logins, hosts_.size()));
    }
    std::vector<SrunStep*> complete;
    for (size_t i = 0; i < groups.size(); ++i) {
      const auto failures = started[i]->login_failures();
      for (const auto& [id, state] : failures) hosts_[id].agent = state;
      std::erase_if(groups[i].hosts, [&](HostId id) { return failures.empty() || failures.contains(id); });
      if (failures.empty()) {
        complete.push_back(started[i]);
      } else {
        started[i]->cancel();
      }
    }
    std::erase_if(groups, [](const StepNodes& nodes) { return nodes.hosts.empty(); });
    start_agents(complete, deadline);
  }
}

void AgentPool::start_agents(const std::vector<SrunStep*>& steps, os::Time deadline) {
  for (SrunStep* srun : steps) srun->start_sbcast();
  const os::Time limit = std::min(deadline, os::now() + timeouts_.login / 2);
  for (; any_of(steps, std::mem_fn(&SrunStep::awaits_sbcast)) && os::now() < limit; step())
    progress_.waiting("Sending the agent");
  for (SrunStep* srun : steps) srun->start_agents(current_);
  for (; any_of(steps, std::mem_fn(&SrunStep::is_starting)) && os::now() < deadline; step()) {
    for (SrunStep* srun : steps) srun->send_next_part();
    progress_.waiting("Starting the agents");
  }
  for (AgentSession* session : current_) {
    if (session != nullptr && session->is_starting()) session->time_out();
  }
}

void AgentPool::launch() {
  // The rest of the time is for the hosts that did answer.
  const os::Time deadline = os::now() + timeout_ * 6 / 10;
  HostIds hosts;
  for (HostId id = 0; id < std::ssize(hosts_); ++id) {
    if (hosts_[id].agent.status == AgentStatus::ok) hosts.push_back(id);
  }
  if (access_.launcher == LauncherKind::srun) {
    launch_steps(in_small_steps(group_by_gpu_count(access_, hosts_, hosts)), deadline);
  } else {
    launch_logins(hosts, deadline);
  }
  record_losses();
  for (const HostId id : hosts) {
    if (current_[id] == nullptr && hosts_[id].agent.status == AgentStatus::ok)
      hosts_[id].agent = {AgentStatus::out_of_time};
  }
}

void AgentPool::restart_frozen_steps() {
  // A smaller step's whole check fits in the buffers on the way.
  constexpr size_t kMaxHostsInSmallStep = 32;
  const auto in_use = steps_in_use();
  if (hosts_.size() <= kMaxHostsInSmallStep ||
      !any_of(in_use, [](const SrunStep* srun) { return srun->has_frozen_task(); }))
    return;
  record_losses();
  for (SrunStep* srun : in_use) srun->cancel();
  current_.assign(hosts_.size(), nullptr);
  launch();
}

void AgentPool::launch_logins(const HostIds& hosts, os::Time deadline) {
  const bool had_time = launch_wave(hosts, deadline);

  auto to_retry = filtered(
      hosts, [&](HostId id) { return current_[id] != nullptr && should_retry(current_[id]->state()); });
  if (!had_time) {
    for (const HostId id : to_retry) current_[id] = nullptr;
    return;
  }
  // A busy CPU also slows the key exchange, and that must not be mistaken for lost packets.
  timeouts_.key_exchange = std::min(os::Millis(2000) * timeouts_.connect_seconds, timeouts_.login * 9 / 10);
  for (int tries = 1; tries < kMaxLogins && !to_retry.empty(); ++tries) {
    const auto earlier = current_;
    launch_wave(to_retry, deadline);
    for (const HostId id : to_retry) {
      if (current_[id]->state().status == AgentStatus::out_of_time) current_[id] = earlier[id];
    }
    std::erase_if(to_retry, [&](HostId id) {
      return current_[id] == earlier[id] || !may_be_transient(*earlier[id], *current_[id]);
    });
  }
}

// Under srun every node of a step receives every byte, so a request that is the same for all is sent only
// once.
void AgentPool::send(const std::map<HostId, Request>& requests, const HostIds& hosts) {
  Strings texts = mapped(hosts, [&](HostId id) {
    Request request = requests.at(id);
    request.brief = true;
    return encode(request);
  });
  const auto in_use = steps_in_use();
  size_t listeners = 0;
  for (const SrunStep* srun : in_use) listeners += srun->ready_count();
  const bool is_for_all = hosts.size() > 1 && hosts.size() == listeners &&
                          all_of(texts, [&](const std::string& text) { return text == texts[0]; });
  if (!is_for_all) {
    for (size_t i = 0; i < hosts.size(); ++i) current_[hosts[i]]->ask(std::exchange(texts[i], {}));
    return;
  }
  for (const HostId id : hosts) current_[id]->await_reply();
  for (SrunStep* srun : in_use) srun->broadcast(texts[0]);
}

std::map<HostId, Reply> AgentPool::ask(const std::map<HostId, Request>& requests, os::Millis expected,
                                       const std::string& activity) {
  HostIds asked;
  for (const auto& [id, request] : requests) {
    if (!os::was_interrupted() && is_ready(id) && !current_[id]->awaits_reply()) asked.push_back(id);
  }
  send(requests, asked);
  return await_replies(requests, asked, expected, activity);
}

void AgentPool::ask_all(const HostIds& hosts, const Request& request, os::Millis expected,
                        const std::string& activity) {
  // Under srun every node receives it in any case.
  const auto in_use = steps_in_use();
  std::map<HostId, Request> requests;
  HostIds asked;
  for (HostId id = 0; id < std::ssize(hosts_); ++id) {
    if (!is_free(id) || (in_use.empty() && !contains(hosts, id))) continue;
    requests[id] = {};
    asked.push_back(id);
  }
  const std::string text = encode(request);
  for (const HostId id : asked) {
    if (in_use.empty()) {
      current_[id]->ask(text);
    } else {
      current_[id]->await_reply();
    }
  }
  for (SrunStep* srun : in_use) srun->broadcast(text);
  await_replies(requests, asked, expected, activity);
}

std::map<HostId, Reply> AgentPool::await_replies(const std::map<HostId, Request>& requests,
                                                 const HostIds& asked, os::Millis expected,
                                                 const std::string& activity) {
  const os::Time started = os::now();
  const os::Time overdue = started + expected + 2 * timeouts_.silence;
  for (const HostId id : asked) {
    for (; current_[id]->awaits_reply() && os::now() < overdue && time_left() > os::Millis(0); step())
      progress_.waiting(activity);
  }
  std::map<HostId, Reply> replies;
  for (const auto& [id, request] : requests) {
    AgentSession* session = current_[id];
    if (!is_ready(id)) continue;
    if (!session->awaits_reply()) {
      if (auto reply = session->take_reply()) {
        expand(request, *reply);
        replies.emplace_hint(replies.end(), id, std::move(*reply));
      }
    } else if (os::now() >= overdue) {
      session->lose(AgentStatus::unresponsive,
                    sformat("its agent was stuck for {} s ({})", -os::millis_until(started) / 1000,
                            lower_case(activity)));
    }
  }
  record_losses();
  return replies;
}

std::map<HostId, Reply> AgentPool::ask_within(os::Millis budget, std::map<HostId, Request> requests,
                                              const std::string& activity) {
  for (auto& entry : requests) entry.second.budget_ms = static_cast<int>(budget.count());
  return ask(requests, budget, activity);
}

std::optional<Reply> AgentPool::take(HostId host) {
  return current_[host]->awaits_reply() ? std::nullopt : current_[host]->take_reply();
}

void AgentPool::reconnect(HostId host) {
  if (access_.launcher == LauncherKind::srun || count_sessions(&AgentSession::is_starting) >= kLoginsAtOnce ||
      hosts_[host].agent.status == AgentStatus::not_tried)
    return;
  if (current_[host] != nullptr && current_[host]->is_starting()) return;
  if (current_[host] != nullptr) current_[host]->lose(AgentStatus::unresponsive, "");
  start_session(host);
}

void AgentPool::reject(HostId host, const std::string& why) {
  current_[host]->lose(AgentStatus::protocol_error, why);
  record_losses();
}

}  // namespace allclear::coordinator
