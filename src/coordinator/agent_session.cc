#include "coordinator/agent_session.h"

#include <csignal>

#include "access/commands.h"
#include "access/ssh.h"
#include "coordinator/launch/pods.h"
#include "wire/json.h"

namespace allclear::coordinator {
namespace {

constexpr size_t kMaxNonProtocolBytes = 4 << 20;
constexpr int kSshFailed = 255;
// If a login is cut off sooner than this, the host is not blamed.
constexpr os::Millis kMinLoginTime{2800};
// An agent that gives up writes this and its reason to standard error.
constexpr std::string_view kAgentErrorPrefix = "allclear agent";

std::string seconds(os::Millis time) { return sformat("{:.1f} s", static_cast<double>(time.count()) / 1000); }

// On either side: the coordinator's or the agent's.
bool is_timeout(const AgentState& state) {
  return state.status == AgentStatus::timed_out || state.status == AgentStatus::stalled ||
         state.status == AgentStatus::unresponsive ||
         (state.status == AgentStatus::died && state.detail.ends_with(kCoordinatorSilent));
}

os::Command launcher_command(const Access& access, const Host& host, HostId address, int connect_seconds) {
  if (host.local) return {{os::kThisProgram, "agent", "--address", std::to_string(address)}};
  if (access.launcher == LauncherKind::ssh)
    return {ssh_words(host.login(), login_command(), connect_seconds), ssh_variables()};
  return {words_on(access, host.name, {"sh", "-c", login_script()}), ssh_variables()};
}

// Why the launcher exited before a shell had started.
AgentState launcher_failure(LauncherKind launcher, const os::Exit& exit, const std::string& message) {
  if (launcher == LauncherKind::kubectl) return kubectl_failure(exit.errors);
  if (launcher != LauncherKind::ssh) return {AgentStatus::not_entered, message};
  return exit.status == kSshFailed ? ssh_failure(exit.errors) : AgentState{AgentStatus::other, message};
}

std::string describe_status(int status) {
  if (status > os::kSignalStatusBase && status != kSshFailed)
    return sformat("it was ended by signal {}", status - os::kSignalStatusBase);
  return sformat("it ended with status {}", status);
}

}  // namespace

Timeouts::Timeouts(os::Millis timeout)
    : connect_seconds(static_cast<int>(std::clamp<int64_t>(timeout.count() / 12'000, 1, 15))),
      login(std::max(timeout * 3 / 10, kMinLoginTime)),
      silence(std::clamp(timeout / 12, os::Millis(1500), os::Millis(30'000))) {
  // A short --timeout still gives a busy sshd a fifth of the time, up to 4 s.
  connect_seconds = std::max(connect_seconds, static_cast<int>(std::min<int64_t>(timeout.count() / 5000, 4)));
  key_exchange = std::chrono::seconds(connect_seconds);
  silence = std::max(silence, std::min(timeout / 5, os::Millis(4000)));
}

AgentSession::AgentSession(os::Children& children, Bootstrap& bootstrap, const Timeouts& timeouts,
                           const Access& access, const Host& host, HostId address)
    : children_(children),
      bootstrap_(bootstrap),
      timeouts_(timeouts),
      address_(address),
      launcher_(access.launcher),
      uses_ssh_(access.launcher == LauncherKind::ssh && !host.local),
      stage_(host.local ? Stage::starting : Stage::logging_in),
      reader_(address),
      writer_(address) {
  child_ = children_.start(launcher_command(access, host, address, timeouts.connect_seconds),
                           {[this](std::string_view bytes) { on_output(bytes); },
                            [this](const os::Exit& exit) { on_exit(exit); }});
  // A template starts only a bare shell.
  if (launcher_ == LauncherKind::command) children_.send(child_, login_command() + "\n");
}

AgentSession::AgentSession(os::Children& children, Bootstrap& bootstrap, const Timeouts& timeouts,
                           os::Children::Id srun, int address, std::string architecture)
    : children_(children),
      bootstrap_(bootstrap),
      timeouts_(timeouts),
      address_(address),
      launcher_(LauncherKind::srun),
      child_(srun),
      stage_(Stage::starting),
      reader_(address),
      writer_(address),
      architecture_(std::move(architecture)) {}

size_t AgentSession::parts_asked_for() const {
  if (stage_ <= Stage::starting) return 0;
  if (stage_ == Stage::sending_first_part) return 1;
  return stage_ == Stage::sending_rest ? 2 : SIZE_MAX;
}

os::Millis AgentSession::silence() const {
  return std::chrono::duration_cast<os::Millis>(os::now() - last_activity_);
}

void AgentSession::enter(Stage stage) {
  stage_ = stage;
  stage_began_ = os::now();
  last_activity_ = os::now();
  non_protocol_output_.clear();
}

void AgentSession::lose(AgentStatus status, std::string detail) {
  if (is_lost()) return;
  stage_ = Stage::lost;
  state_ = {status, std::move(detail)};
  if (link_.is_lossy() && is_timeout(state_)) state_ = {AgentStatus::lossy, link_.describe()};
  if (!is_task()) children_.kill(child_);
  exited_ = true;
}

void AgentSession::await_reply() {
  asked_ = true;
  reply_.reset();
}

void AgentSession::ask(std::string_view request) {
  await_reply();
  children_.send(child_, writer_.frames(request));
}

std::optional<Reply> AgentSession::take_reply() {
  asked_ = false;
  if (!reply_) return std::nullopt;
  return std::move(*std::exchange(reply_, nullptr));
}

void AgentSession::send_heartbeat() {
  if (is_ready()) children_.send(child_, writer_.frames(""));
}

void AgentSession::hang_up() {
  hung_up_ = true;
  children_.close_input(child_);
}

void AgentSession::on_output(std::string_view bytes) {
  if (hung_up_ || is_lost()) return;
  const auto input = reader_.feed(bytes);
  if (!input) return lose(AgentStatus::protocol_error, "it sent " + input.error());
  for (const auto& line : input->other_lines) on_shell_line(line);
  if (input->alive) {
    last_activity_ = os::now();
    non_protocol_output_.clear();
  }
  for (const auto& message : input->messages) on_message(message);
}

void AgentSession::send_binary_part(Stage next) {
  if (!is_task()) {
    const Binary* binary = bootstrap_.binary(architecture_);
    if (binary == nullptr)
      return lose(AgentStatus::protocol_error, "it asked for a binary that was not offered");
    children_.send(child_, next == Stage::sending_first_part ? binary->first_part : binary->rest);
  }
  enter(next);
}

void AgentSession::on_shell_line(std::string_view line) {
  line = trim(line);
  if (stage_ == Stage::logging_in && has(line, kLoggedIn) && !has(line, "uname")) {
    architecture_ = last_line(line.substr(line.find(kLoggedIn) + kLoggedIn.size()));
    children_.send(child_, bootstrap_.script(architecture_, address_));
    enter(Stage::starting);
  } else if (stage_ == Stage::starting && line.ends_with(kSendFirstPart)) {
    send_binary_part(Stage::sending_first_part);
  } else if (stage_ == Stage::sending_first_part && line.ends_with(kSendRest)) {
    send_binary_part(Stage::sending_rest);
  } else if (stage_ == Stage::sending_rest && line.ends_with(kSendLibraries) && !is_task() &&
             !sent_libraries_) {
    sent_libraries_ = true;
    children_.send(child_, bootstrap_.libraries());
    enter(Stage::sending_rest);
  } else if (is_starting() && line.ends_with(kNoBinary)) {
    lose(AgentStatus::architecture,
         sformat("it is {0}, this binary is for {1}, and there is no allclear-{0} beside it", architecture_,
                 os::architecture()));
  } else if (is_starting() && line.ends_with(kNoDirectory)) {
    // Its standard error says why, but is complete only when it exits.
    state_.status = AgentStatus::noexec;
  } else if (is_starting() && line.ends_with(kDamaged)) {
    // The host's clock started a little before this one.
    if (os::now() - stage_began_ > kCopyTimeout * 9 / 10) return lose(AgentStatus::out_of_time, "");
    lose(AgentStatus::failed, "the binary arrived damaged; a start-up file may be reading the shell's input");
  } else {
    if (!line.empty()) non_protocol_output_ = last_line(line);
    non_protocol_bytes_ += line.size() + 1;
    if (non_protocol_bytes_ > kMaxNonProtocolBytes)
      lose(AgentStatus::protocol_error, "it does not stop printing:  " + in_quotes(non_protocol_output_));
  }
}

void AgentSession::on_message(std::string_view message) {
  auto reply = decode_reply(message);
  if (!reply) return lose(AgentStatus::protocol_error, "it sent a bad message: " + reply.error());
  if (is_starting()) {
    if (!has(reply->identity, sformat(" protocol {} ", kProtocol))) {
      return lose(AgentStatus::failed,
                  sformat("it is {}, and this is {}", in_quotes(reply->identity), version_identity()));
    }
    return enter(Stage::ready);
  }
  if (!awaits_reply()) return lose(AgentStatus::protocol_error, "it sent a message that was not asked for");
  has_replied_ = true;
  reply_ = std::make_unique<Reply>(std::move(*reply));
}

AgentState AgentSession::why_it_exited(const os::Exit& exit) const {
  const std::string error = last_error_line(exit.errors);
  if (exit.spawn_failed) return {AgentStatus::failed, "on this side, " + error};
  if (stage_ == Stage::logging_in) {
    AgentState login = launcher_failure(launcher_, exit, error.empty() ? non_protocol_output_ : error);
    if (login.detail.empty()) login.detail = describe_status(exit.status);
    return login;
  }
  if (state_.status == AgentStatus::noexec) return {AgentStatus::noexec, error};
  // The errors of a task come mixed with its output.
  if (!non_protocol_output_.empty() && exit.status <= os::kSignalStatusBase && !is_task())
    return {AgentStatus::protocol_error, "it printed " + in_quotes(non_protocol_output_)};
  if (exit.status == kSshFailed) return {AgentStatus::died, error.empty() ? "the connection closed" : error};
  if (is_ready() || exit.status == os::kSignalStatusBase + SIGKILL)
    return {AgentStatus::died, error.starts_with(kAgentErrorPrefix) ? error : describe_status(exit.status)};
  return {AgentStatus::failed, error.empty() ? describe_status(exit.status) : error};
}

void AgentSession::on_exit(const os::Exit& exit) {
  exited_ = true;
  if (hung_up_ || is_lost()) return;
  // The last line of output may lack its newline.
  if (const auto rest = reader_.feed("\n"); rest && !rest->other_lines.empty())
    on_shell_line(rest->other_lines[0]);
  const AgentState reason = why_it_exited(exit);
  lose(reason.status, reason.detail);
}

bool AgentSession::copy_may_move(bool shares_link) {
  if (!is_copying()) return false;
  const size_t before = std::exchange(bytes_read_, children_.bytes_taken(child_));
  if (bytes_read_ > before) return true;
  // The whole binary fits in the launcher's buffers, so only its connection shows the progress.
  if (link_.is_observed()) return link_.is_moving();
  return shares_link && !is_task();
}

bool AgentSession::is_exchanging_keys() const {
  return uses_ssh_ && stage_ == Stage::logging_in && waits_for_key_exchange(children_.errors(child_));
}

void AgentSession::watch_link(const std::map<uint64_t, os::TcpProgress>& connections) {
  if (uses_ssh_ && !is_lost()) link_.observe(children_.pid(child_), connections);
}

os::Millis AgentSession::silence_limit() const {
  // The binary waits in buffers, where its progress over a slow link cannot always be seen.
  if (stage_ == Stage::logging_in || stage_ == Stage::sending_rest) return timeouts_.login;
  return is_ready() ? timeouts_.silence : 2 * timeouts_.silence;
}

void AgentSession::check_silence() {
  // On a lossy link, TCP pauses for seconds and then continues. The deadline of the round still applies.
  if (is_lost() || link_.is_lossy()) return;
  if (silence() > timeouts_.key_exchange && is_exchanging_keys())
    return lose(AgentStatus::stalled, "the ssh banners pass, but the larger key exchange does not");
  if (silence() > silence_limit()) time_out();
}

void AgentSession::time_out(bool is_straggler) {
  os::Millis fair_wait = is_starting() ? kMinLoginTime : timeouts_.silence;
  if (is_straggler) fair_wait = kStragglerDelay;
  // During the key exchange the connection has not timed out, and it is too early to call it stalled.
  if (silence() < fair_wait || is_exchanging_keys()) return lose(AgentStatus::out_of_time, "");
  const std::string waited = seconds(silence());
  if (stage_ == Stage::logging_in) {
    const bool is_in = uses_ssh_ && has_authenticated(children_.errors(child_));
    return lose(uses_ssh_ ? AgentStatus::timed_out : AgentStatus::not_entered,
                sformat("{}no shell had started after {}", is_in ? kShellIsSilent : "", waited));
  }
  if (!non_protocol_output_.empty())
    return lose(AgentStatus::protocol_error, "it printed " + in_quotes(non_protocol_output_));
  // Where the connection cannot be observed, a slow copy looks the same as a frozen host.
  if (is_copying() && !link_.is_observed()) return lose(AgentStatus::out_of_time, "");
  may_have_stalled_ = uses_ssh_ && !has_replied_ && !link_.is_lossy();
  if (stage_ == Stage::sending_rest)
    return lose(AgentStatus::unresponsive, "the agent had not arrived and started after " + waited);
  lose(AgentStatus::unresponsive, "nothing came from it for " + waited);
}

}  // namespace allclear::coordinator
