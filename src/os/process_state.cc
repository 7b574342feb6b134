#include "os/process_state.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

namespace allclear::os {
namespace {

volatile sig_atomic_t interrupted = 0;

void note_interrupt(int /*number*/) {
  interrupted = 1;
  signal(SIGINT, SIG_DFL);
}

}  // namespace

void prepare_process() {
  // A closed pipe is an error to report, or a host that went away.
  signal(SIGPIPE, SIG_IGN);
  // So is a file that outgrows `ulimit -f`.
  signal(SIGXFSZ, SIG_IGN);
  // If it stayed ignored, as it can be inherited, the exit statuses of children would be lost.
  signal(SIGCHLD, SIG_DFL);
  // Ctrl-C must end a check even where a script started it in the background.
  signal(SIGINT, SIG_DFL);
  // Started through /proc/self/exe, the process would be listed as "exe".
  prctl(PR_SET_NAME, "allclear");
  // A closed standard descriptor would be handed out again, as a pipe or a socket.
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

void release_free_memory() { malloc_trim(0); }

void catch_interrupt() {
  if (!was_interrupted()) signal(SIGINT, note_interrupt);
}

bool was_interrupted() { return interrupted != 0; }

void pass_on_interrupt() {
  if (was_interrupted()) raise(SIGINT);
}

}  // namespace allclear::os
