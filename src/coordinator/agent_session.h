#pragma once

#include "coordinator/bootstrap.h"
#include "coordinator/login_link.h"
#include "model/evidence.h"
#include "os/children.h"
#include "wire/frames.h"
#include "wire/messages.h"

namespace allclear::coordinator {

// How long each kind of wait may take, all derived from --timeout.
struct Timeouts {
  int connect_seconds = 0;
  os::Millis key_exchange{};
  os::Millis login{};
  os::Millis silence{};

  explicit Timeouts(os::Millis timeout);
};

// A host that is this far behind its peers is blamed as a straggler.
inline constexpr os::Millis kStragglerDelay{1200};

// One attempt to reach one host's agent, from the launcher's start to its end.
class AgentSession {
 public:
  AgentSession(os::Children& children, Bootstrap& bootstrap, const Timeouts& timeouts, const Access& access,
               const Host& host, HostId address);
  // For a task of an srun step, whose one process carries many agents. The step passes on the task's output,
  // and sends the binary.
  AgentSession(os::Children& children, Bootstrap& bootstrap, const Timeouts& timeouts, os::Children::Id srun,
               int address, std::string architecture);
  AgentSession(const AgentSession&) = delete;
  AgentSession& operator=(const AgentSession&) = delete;

  bool is_starting() const { return stage_ < Stage::ready; }
  bool is_copying() const { return stage_ == Stage::sending_rest; }
  bool is_ready() const { return stage_ == Stage::ready; }
  bool is_lost() const { return stage_ == Stage::lost; }
  bool awaits_reply() const { return is_ready() && asked_ && !reply_; }

  os::Millis silence() const;

  // Why it was lost.
  const AgentState& state() const { return state_; }
  // It fell silent before anything large had crossed both ways, so the network may be to blame.
  bool may_have_stalled() const { return may_have_stalled_; }

  const LoginLink& link() const { return link_; }
  void watch_link(const std::map<uint64_t, os::TcpProgress>& connections);

  // How many parts of the binary it has requested. Once it needs no more, this exceeds the number of parts.
  size_t parts_asked_for() const;

  void ask(std::string_view request);
  // For a request that went to all agents at once.
  void await_reply();
  std::optional<Reply> take_reply();
  void send_heartbeat();
  // Whether its copy of the binary may have moved since the last call.
  bool copy_may_move(bool shares_link);
  void reset_silence() { last_activity_ = os::now(); }
  // Gives up on the host if it has been silent for too long.
  void check_silence();
  // Gives up now, and names the stage that did not end. After a short wait, only a straggler is blamed.
  void time_out(bool is_straggler = false);
  void lose(AgentStatus status, std::string detail);
  // The agent exits at the end of its input.
  void hang_up();
  bool has_exited() const { return exited_; }

  void on_output(std::string_view bytes);
  void on_exit(const os::Exit& exit);

 private:
  enum class Stage { logging_in, starting, sending_first_part, sending_rest, ready, lost };

  bool is_task() const { return launcher_ == LauncherKind::srun; }
  bool is_exchanging_keys() const;
  os::Millis silence_limit() const;
  void send_binary_part(Stage next);
  AgentState why_it_exited(const os::Exit& exit) const;
  void on_shell_line(std::string_view line);
  void on_message(std::string_view message);
  void enter(Stage stage);

  os::Children& children_;
  Bootstrap& bootstrap_;
  const Timeouts& timeouts_;
  const HostId address_;
  const LauncherKind launcher_;
  const bool uses_ssh_ = false;

  os::Children::Id child_ = 0;
  Stage stage_;
  os::Time last_activity_ = os::now();
  os::Time stage_began_ = os::now();
  size_t bytes_read_ = 0;
  FrameReader reader_;
  FrameWriter writer_;
  std::string architecture_;
  std::string non_protocol_output_;  // the last other line since the last frame
  size_t non_protocol_bytes_ = 0;
  bool sent_libraries_ = false;
  bool asked_ = false;
  bool has_replied_ = false;
  bool hung_up_ = false;
  bool exited_ = false;
  bool may_have_stalled_ = false;
  std::unique_ptr<Reply> reply_;
  AgentState state_;
  LoginLink link_;
};

}  // namespace allclear::coordinator
