#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <utility>

// Finds a job's processes on this host, and signals those that its launcher would.
namespace allclear::apply {

// Whether any process of this user carries the job's id, a detached one too.
bool has_processes(const std::string& id);

// A launcher that is killed takes its process group with it.
void signal_launchers(pid_t supervisor, int number);

// A rank is a child of the launcher or of its daemon. What a rank has detached from itself is none.
class Ranks {
 public:
  explicit Ranks(std::string id) : id_(std::move(id)) {}

  // For a signal that the job handles itself, such as SIGUSR1.
  void notify(int number) const;
  // Sends it to the process group of each rank that has not had it; 0 sends none. Returns how many ranks
  // run. One that was told to stop counts until its group is empty, since it may be a script around the work.
  int stop(int number);

 private:
  std::string id_;
  int last_signal_ = 0;
  std::set<pid_t> signalled_;  // as kill() takes them: a group is negative
  std::set<pid_t> groups_;
};

}  // namespace allclear::apply
