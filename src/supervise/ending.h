#pragma once

#include "supervise/job_host.h"

namespace allclear::supervise {

// Decides what is ended and when, and says so. Ranks are ended only at the user's signal, and a launcher only
// when it has no rank left on any host.
class Ending {
 public:
  Ending(std::deque<JobHost>& hosts, Orders& orders, Output& output);

  // `cause` begins the sentence that says so, as in "Got SIGINT".
  void stop(int number, const std::string& cause);
  void step();

  // Of the first launcher that failed.
  int status() const { return status_; }
  int stopped_by() const { return stopped_by_; }
  // Something had to be ended that did not end by itself.
  bool was_cut_short() const { return was_cut_short_; }
  // Ranks that were told to stop may still run.
  bool awaits_ranks() const;
  // All has been tried on the hosts that answer.
  bool is_out_of_means() const;

 private:
  void begin_counting();
  void note_failure();
  void kill_ranks(const std::string& why);
  void signal_launchers(int number, const std::string& why);
  std::string names_where(bool (*holds)(const JobHost&)) const;

  std::deque<JobHost>& hosts_;
  Orders& orders_;
  Output& output_;
  const std::string launcher_;

  int status_ = 0;
  std::string failure_;  // a sentence that has not been said yet
  os::Time failed_at_;
  int stopped_by_ = 0;
  os::Time stopped_at_;
  std::optional<os::Time> killed_at_;
  bool has_seen_ranks_ = false;
  bool has_named_silent_hosts_ = false;
  std::optional<os::Time> no_ranks_since_;
  int launcher_signal_ = 0;
  os::Time kill_launchers_at_ = os::Time::max();
  bool was_cut_short_ = false;
};

}  // namespace allclear::supervise
