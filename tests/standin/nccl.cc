// A stand-in libnccl, for use with the stand-in libcuda. Every rank sends its input to rank 0 over TCP, gets
// everyone's back, and works out its own result. So a firewall hangs it, as it does the real one.
//
//   NCCL_STANDIN_FAULT  HOST:KIND. That host's ranks "corrupt" their results, "crawl", "hang" in a
//                       collective, "crash" there, or "refuse" to start.
//   NCCL_STANDIN_LOG    a file of lines for every rank to print, after its prefix
//   NCCL_STANDIN_DIAG   a line of diagnostics for rank 0 to print, if NCCL_RUN_DIAGNOSTICS=1
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "probe/bench/nccl_abi.h"

namespace allclear::nccl {
namespace {

using Floats = std::vector<float>;

constexpr Status kSystemError = 2;
constexpr useconds_t kCrawlMicroseconds = 60'000;

struct Receipt {
  void* place;
  size_t count;
  int peer;
};

std::string shared_file = "/dev/shm/nccl-XXXXXX";
int listener = -1;
std::vector<int> sockets;  // by rank at rank 0, and elsewhere just the one to it
int own_rank = 0;
int ranks = 1;
std::vector<Floats> sends;  // by peer
std::vector<Receipt> receipts;

std::string variable(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

std::string host_name() {
  std::array<char, 64> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool has_fault(const std::string& kind) { return variable("NCCL_STANDIN_FAULT") == host_name() + ":" + kind; }

void say(const std::string& line) {
  std::printf("%s:%d:%d [0] NCCL %s\n", host_name().c_str(), getpid(), getpid(), line.c_str());
}

// A rank whose peer has gone waits for ever.
void move(int socket, void* bytes, size_t count, bool out) {
  const ssize_t moved = out         ? send(socket, bytes, count, MSG_NOSIGNAL)
                        : count > 0 ? recv(socket, bytes, count, MSG_WAITALL)
                                    : 0;
  while (moved != static_cast<ssize_t>(count)) pause();
}

void move(int socket, Floats& floats, bool out) {
  size_t count = floats.size();
  move(socket, &count, sizeof count, out);
  floats.resize(count);
  move(socket, floats.data(), count * sizeof(float), out);
}

std::vector<Floats> everyones(const Floats& own) {
  std::vector<Floats> all(ranks, own);
  if (own_rank != 0) move(sockets[0], all[own_rank], true);
  for (int rank = 1; rank < ranks && own_rank == 0; ++rank) move(sockets[rank], all[rank], false);
  for (size_t peer = own_rank == 0 ? 1 : 0; peer < sockets.size(); ++peer) {
    for (Floats& floats : all) move(sockets[peer], floats, own_rank == 0);
  }
  return all;
}

Floats floats_at(const void* place, size_t count) {
  const auto* first = static_cast<const float*>(place);
  return {first, first + count};
}

Status deliver(void* place, const float* result, size_t count) {
  while (has_fault("hang")) pause();
  if (has_fault("crash")) std::abort();
  if (has_fault("crawl")) usleep(kCrawlMicroseconds);
  std::memcpy(place, result, count * sizeof(float));
  if (has_fault("corrupt")) static_cast<char*>(place)[count / 2 * sizeof(float)] ^= 1;
  return kSuccess;
}

Floats sum_of(const void* input, size_t count) {
  Floats sum(count);
  for (const Floats& part : everyones(floats_at(input, count))) {
    for (size_t i = 0; i < count; ++i) sum[i] += part[i];
  }
  return sum;
}

// As the real one's does, the file stays until the communicator is destroyed.
void map_shared_memory() {
  const int file = mkstemp(shared_file.data());
  if (mmap(nullptr, 1, PROT_READ, MAP_SHARED, file, 0) == MAP_FAILED) std::abort();
  close(file);
}

int without_delay(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return socket;
}

}  // namespace

extern "C" {

// With these declarations, a definition that strays from the probe's idea of it fails to compile.
// NOLINTNEXTLINE(bugprone-macro-parentheses): a type or a declared name cannot stand in parentheses.
#define DECLARE(Return, name, ...) Return name(__VA_ARGS__);
ALLCLEAR_NCCL_FUNCTIONS(DECLARE)

const char* ncclGetErrorString(Status /*status*/) { return "unhandled system error"; }

Status ncclGetUniqueId(UniqueId* id) {
  const addrinfo hints{.ai_family = AF_INET};
  addrinfo* own = nullptr;
  if (getaddrinfo(host_name().c_str(), nullptr, &hints, &own) != 0) return kSystemError;
  listener = socket(AF_INET, SOCK_STREAM, 0);
  socklen_t length = sizeof(sockaddr_in);
  if (bind(listener, own->ai_addr, length) != 0 || listen(listener, SOMAXCONN) != 0) return kSystemError;
  return getsockname(listener, reinterpret_cast<sockaddr*>(id), &length);
}

Status ncclCommInitRank(Communicator* communicator, int count, UniqueId id, int rank) {
  say("INFO NCCL version 2.32.3+cuda13.0");
  std::ifstream lines(variable("NCCL_STANDIN_LOG"));
  for (std::string line; std::getline(lines, line);) say(line);
  map_shared_memory();
  if (has_fault("refuse")) return kSystemError;
  own_rank = rank;
  ranks = count;
  sockets.resize(rank == 0 ? count : 1);
  for (int arrived = 1; arrived < count && rank == 0; ++arrived) {
    const int caller = without_delay(accept(listener, nullptr, nullptr));
    int peer = 0;
    move(caller, &peer, sizeof peer, false);
    sockets.at(peer) = caller;
  }
  if (rank != 0) {
    sockets[0] = without_delay(socket(AF_INET, SOCK_STREAM, 0));
    if (connect(sockets[0], reinterpret_cast<sockaddr*>(&id), sizeof(sockaddr_in)) != 0) return kSystemError;
    move(sockets[0], &rank, sizeof rank, true);
  }
  if (rank == 0 && variable("NCCL_RUN_DIAGNOSTICS") == "1")
    std::printf("%s:%d NCCL DIAG %s\n", host_name().c_str(), getpid(), variable("NCCL_STANDIN_DIAG").c_str());
  *communicator = reinterpret_cast<Communicator>(&sockets);
  return kSuccess;
}

Status ncclCommGetAsyncError(Communicator /*communicator*/, Status* error) { return *error = kSuccess; }

Status ncclCommDestroy(Communicator /*communicator*/) {
  unlink(shared_file.c_str());
  return kSuccess;
}

Status ncclAllReduce(const void* input, void* output, size_t count, int /*type*/, int /*operation*/,
                     Communicator /*communicator*/, cuda::Stream /*stream*/) {
  return deliver(output, sum_of(input, count).data(), count);
}

Status ncclReduceScatter(const void* input, void* output, size_t count, int /*type*/, int /*operation*/,
                         Communicator /*communicator*/, cuda::Stream /*stream*/) {
  return deliver(output, &sum_of(input, count * ranks)[own_rank * count], count);
}

Status ncclAllGather(const void* input, void* output, size_t count, int /*type*/,
                     Communicator /*communicator*/, cuda::Stream /*stream*/) {
  Floats all;
  for (const Floats& part : everyones(floats_at(input, count)))
    all.insert(all.end(), part.begin(), part.end());
  return deliver(output, all.data(), all.size());
}

Status ncclGroupStart() {
  sends.assign(ranks, {});
  receipts.clear();
  return kSuccess;
}

Status ncclSend(const void* input, size_t count, int /*type*/, int peer, Communicator /*communicator*/,
                cuda::Stream /*stream*/) {
  sends.at(peer) = floats_at(input, count);
  return kSuccess;
}

Status ncclRecv(void* output, size_t count, int /*type*/, int peer, Communicator /*communicator*/,
                cuda::Stream /*stream*/) {
  receipts.push_back({output, count, peer});
  return kSuccess;
}

Status ncclGroupEnd() {
  std::vector<Floats> arrived;
  for (int receiver = 0; receiver < ranks; ++receiver) {
    auto all = everyones(sends[receiver]);
    if (receiver == own_rank) arrived = std::move(all);
  }
  for (const auto& [place, count, peer] : receipts) {
    if (arrived.at(peer).size() != count) return kSystemError;
    deliver(place, arrived[peer].data(), count);
  }
  return kSuccess;
}
}

}  // namespace allclear::nccl
