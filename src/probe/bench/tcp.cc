#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>

#include "model/experiments.h"
#include "os/library.h"
#include "probe/bench/measurer.h"
#include "probe/bench/sampling.h"
#include "probe/gpu/pattern.h"
#include "probe/sockets.h"

// The protocol on each connection, in 8-byte numbers:
//   listener: its seed, so that the client sends nothing to an unrelated server
//   client:   the seed's complement, so that no unrelated client is taken for a stream
// The first connection then echoes pings until kEndOfPings. After that the client repeats the pattern on all
// connections. The listener checks every byte, measures the rate, and closes.
namespace allclear::probe::bench {
namespace {

constexpr size_t kPageBytes = 4096;
// Both fit a CPU core's cache. The period is a prime number of pages, so misplaced blocks show.
constexpr size_t kPeriodBytes = 61 * kPageBytes;
constexpr size_t kReadBytes = 128 << 10;
constexpr int64_t kPing = 1;
constexpr int64_t kEndOfPings = 2;

// AMD's Zen 3 copies several times slower to a place a few bytes further into its page than the source is,
// and malloc puts a large block just there. So a read lands where the sender has those bytes in its page.
struct alignas(kPageBytes) ReadBuffer {
  char* place_for(size_t offset) { return &bytes[offset % kPageBytes]; }

  std::array<char, kPageBytes + kReadBytes> bytes;
};

// The last call timed out or was interrupted.
bool may_try_again() { return errno == EAGAIN || errno == EINTR; }

// A blocking TCP socket whose calls return at least ten times a second. It closes with a reset, which leaves
// nothing in TIME_WAIT. Every failure throws os::CallError.
class Socket {
 public:
  // On the first of these ports that is free, or on any if there are none.
  static Socket listen_at(const IpAddress& address, const std::vector<int>& ports) {
    if (ports.empty()) return listen_at(address, {kEphemeralPort});
    int error = 0;
    for (const int port : ports) {
      Socket listener(open_socket(address.v6, SOCK_STREAM));
      if (SocketAddress(address, port).bind(listener.get()) && listen(listener.get(), SOMAXCONN) == 0)
        return listener;
      error = errno;
    }
    throw os::CallError::from("bind", error);
  }

  static Socket connect_to(const IpAddress& address, int port) {
    if (address.is_cloud_metadata()) throw os::CallError("the peer has a cloud metadata address", EPERM);
    Socket client(open_socket(address.v6, SOCK_STREAM));
    const os::Time limit = os::now() + kPeerTimeout;
    while (!SocketAddress(address, port).connect(client.get()) && errno != EISCONN) {
      if (errno != EINPROGRESS && errno != EALREADY && errno != EINTR)
        throw os::CallError::from("connect", errno);
      if (os::now() > limit) throw os::CallError::from("connect", ETIMEDOUT);
    }
    return client;
  }

  int get() const { return descriptor_.get(); }

  int port() const {
    // The port is at the same offset in both families.
    sockaddr_in6 own{};
    socklen_t length = sizeof own;
    getsockname(get(), reinterpret_cast<sockaddr*>(&own), &length);
    return ntohs(own.sin6_port);
  }

  // Absent if no client has connected yet.
  std::optional<Socket> accept() const {
    os::Descriptor client(accept4(get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client) return Socket(std::move(client));
    if (may_try_again() || errno == ECONNABORTED) return std::nullopt;
    throw os::CallError::from("accept", errno);
  }

  void send_number(int64_t number) const {
    if (send(get(), &number, sizeof number, MSG_NOSIGNAL) != sizeof number)
      throw os::CallError::from("send", errno);
  }

  int64_t receive_number(os::Millis timeout) const {
    int64_t number = 0;
    const os::Time limit = os::now() + timeout;
    for (size_t have = 0; have < sizeof number;) {
      const size_t count = receive_some(reinterpret_cast<char*>(&number) + have, sizeof number - have);
      if (count == 0 && os::now() > limit) throw os::CallError::from("recv", ETIMEDOUT);
      have += count;
    }
    return number;
  }

  // 0 if nothing has come yet.
  size_t receive_some(void* bytes, size_t capacity) const {
    const ssize_t count = recv(get(), bytes, capacity, 0);
    if (count == 0) throw os::CallError::from("recv", ECONNRESET);
    if (count < 0 && !may_try_again()) throw os::CallError::from("recv", errno);
    return std::max<ssize_t>(count, 0);
  }

 private:
  explicit Socket(os::Descriptor descriptor) : descriptor_(std::move(descriptor)) {
    if (!descriptor_) throw os::CallError::from("socket", errno);
    for (const int name : {SO_RCVTIMEO, SO_SNDTIMEO})
      set_option(get(), SOL_SOCKET, name, timeval{.tv_usec = 100'000});
    set_option(get(), SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    set_option(get(), IPPROTO_TCP, TCP_NODELAY, 1);
  }

  os::Descriptor descriptor_;
};

class TcpMeasurer final : public Measurer {
 public:
  void open(const BenchTask& task, BenchAnswer& answer) override {
    if (!task.target) return;
    listener_ = Socket::listen_at(task.test->address, task.test->ports);
    seed_ = random_seed();
    answer.address = {.port = listener_->port(), .seed = seed_};
  }

  void connect(const BenchTask& task) override {
    if (!task.target) seed_ = task.peer.seed;
    const os::Time limit = os::now() + kPeerTimeout;
    while (std::ssize(streams_) < task.test->streams) {
      if (task.target) {
        accept_stream(limit);
      } else {
        connect_stream(task);
      }
    }
    listener_.reset();
    pattern_.resize(kPeriodBytes / sizeof(gpu::Word));
    for (size_t i = 0; i < pattern_.size(); ++i) pattern_[i] = gpu::pattern_word(seed_, i);
  }

  void run(const BenchTask& task, BenchAnswer& answer) override {
    if (task.target) {
      receive(task.duration_ms, answer.result);
    } else {
      send(task.duration_ms, answer.result);
    }
    streams_.clear();
  }

 private:
  const char* pattern() const { return reinterpret_cast<const char*>(pattern_.data()); }

  void connect_stream(const BenchTask& task) {
    Socket stream = Socket::connect_to(task.test->address, task.peer.port);
    if (stream.receive_number(kPeerTimeout) != seed_) throw std::runtime_error("something else answered");
    stream.send_number(~seed_);
    streams_.push_back(std::move(stream));
  }

  void accept_stream(os::Time limit) {
    if (os::now() > limit) throw os::CallError::from("accept", ETIMEDOUT);
    auto stream = listener_->accept();
    if (!stream) return;
    try {
      stream->send_number(seed_);
      if (stream->receive_number(kPeerTimeout / 2) == ~seed_) streams_.push_back(std::move(*stream));
    } catch (const os::CallError&) {
      return;  // It was an unrelated client.
    }
  }

  // A thread for each stream. Each returns the share of its time that it waited for a processor.
  std::vector<std::future<int>> start_threads(const std::function<void(const Socket&)>& work) const {
    return mapped(streams_, [&](const Socket& stream) {
      return std::async(std::launch::async, [work, &stream] {
        const WaitMeter meter;
        work(stream);
        return meter.percent();
      });
    });
  }

  static int mean_wait(std::vector<std::future<int>> threads) {
    int total = 0;
    for (auto& thread : threads) total += thread.get();
    return total / static_cast<int>(threads.size());
  }

  void send(int duration_ms, SpeedResult& result) {
    result.latency_ns = time_round_trips([&] {
      streams_[0].send_number(kPing);
      streams_[0].receive_number(kPeerTimeout);
    });
    // With sendfile, the kernel passes the pages to the NIC without copying them.
    const os::Descriptor file(memfd_create("pattern", MFD_CLOEXEC));
    const bool has_file = file && os::write_all(file.get(), {pattern(), kPeriodBytes});
    streams_[0].send_number(kEndOfPings);
    // The receiver's warm-up adds a quarter to the duration.
    const os::Time limit = os::now() + os::Millis(duration_ms) * 5 / 4 + kPeerTimeout / 2;
    result.waited_percent = mean_wait(start_threads([&](const Socket& stream) {
      for (size_t offset = 0; os::now() < limit;) {
        auto file_offset = static_cast<off_t>(offset);
        const ssize_t count =
            has_file ? sendfile(stream.get(), file.get(), &file_offset, kPeriodBytes - offset)
                     : ::send(stream.get(), pattern() + offset, kPeriodBytes - offset, MSG_NOSIGNAL);
        if (count < 0 && !may_try_again()) return;  // The target has closed, and it reports the result.
        offset = (offset + std::max<ssize_t>(count, 0)) % kPeriodBytes;
      }
    }));
  }

  void check_stream(const Socket& stream) {
    const auto buffer = std::make_unique<ReadBuffer>();
    for (size_t offset = 0; !stop_;) {
      char* const bytes = buffer->place_for(offset);
      const size_t count = stream.receive_some(bytes, kReadBytes);
      const size_t before_end = std::min(count, kPeriodBytes - offset);
      if (std::memcmp(bytes, pattern() + offset, before_end) != 0 ||
          std::memcmp(bytes + before_end, pattern(), count - before_end) != 0)
        ++wrong_reads_;
      offset = (offset + count) % kPeriodBytes;
      received_ += static_cast<int64_t>(count);
    }
  }

  void receive(int duration_ms, SpeedResult& result) {
    while (streams_[0].receive_number(kPeerTimeout) != kEndOfPings) streams_[0].send_number(kPing);
    auto threads = start_threads([this](const Socket& stream) { check_stream(stream); });
    RateSampler sampler(duration_ms);
    while (!sampler.is_done()) {
      std::this_thread::sleep_until(sampler.due());
      sampler.note(received_);
    }
    stop_ = true;
    result.waited_percent = mean_wait(std::move(threads));
    result.bytes_per_s = sampler.quartiles();
    result.bytes = received_;
    result.verified_bytes = received_;
    if (wrong_reads_ == 0) return;
    result.outcome = SpeedOutcome::corrupt;
    result.detail =
        sformat("{} held wrong bytes, in {}", counted(wrong_reads_, "read"), byte_size(received_));
  }

  int64_t seed_ = 0;
  std::optional<Socket> listener_;
  std::vector<Socket> streams_;
  std::vector<gpu::Word> pattern_;
  std::atomic<bool> stop_ = false;
  std::atomic<int64_t> received_ = 0;
  std::atomic<size_t> wrong_reads_ = 0;
};

}  // namespace

std::unique_ptr<Measurer> tcp_measurer() { return std::make_unique<TcpMeasurer>(); }

}  // namespace allclear::probe::bench
