#include "probe/tcp_dialler.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <deque>
#include <set>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>

#include "os/system.h"
#include "probe/packet_trace.h"
#include "probe/tcp_wire.h"

namespace allclear::probe {
namespace {

using asio::ip::tcp;

constexpr size_t kMostAtOnce = 4096;

Outcome outcome_of(const asio::error_code& error) {
  switch (error.value()) {
    case ECONNREFUSED:
    case ECONNRESET:
      return Outcome::refused;
    case ETIMEDOUT:
      return Outcome::timed_out;
    case ENETUNREACH:
    case EINVAL:  // a black-hole route, or a link-local address with a scope that is not here
    case ENODEV:
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
      return Outcome::no_route;
    case EPERM:
    case EACCES:
      return Outcome::denied;
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM:
      return Outcome::untested;
    default:
      return Outcome::unreachable;
  }
}

struct Target {
  const Dial* dial;
  TcpResult* result;
  size_t knock;
  os::Time due;
  int source_port;

  bool is_traced() const { return dial->trace && knock == 0; }
};

// One knock: connect, read the nonce, send the payload if any, read the receipt.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(asio::io_context& io, const Target& target, std::function<void()> ended)
      : socket_(io),
        deadline_(io),
        dial_(*target.dial),
        result_(*target.result),
        answer_(result_.answers[target.knock]),
        ended_(std::move(ended)) {}

  asio::error_code open() {
    asio::error_code error;
    socket_.open(dial_.address.v6 ? tcp::v6() : tcp::v4(), error);
    return error;
  }

  // If the port is taken, the kernel chooses.
  void bind_source(int port) {
    asio::error_code ignored;
    socket_.set_option(tcp::socket::reuse_address(true), ignored);
    socket_.bind({dial_.address.v6 ? tcp::v6() : tcp::v4(), static_cast<uint16_t>(port)}, ignored);
  }

  void start() {
    asio::error_code ignored;
    socket_.set_option(asio::socket_base::linger(true, 0), ignored);
    if (answer_.packet != kHandshakeOnly) socket_.set_option(tcp::no_delay(true), ignored);
    sockaddr_storage storage{};
    tcp::endpoint endpoint;
    const unsigned length = dial_.address.fill(storage, answer_.port);
    std::memcpy(endpoint.data(), &storage, length);
    socket_.async_connect(endpoint, [self = shared_from_this()](asio::error_code error) {
      error ? self->end(self->why_not_connected(error)) : self->read_nonce();
    });
    if (!result_.source) result_.source = source();
    allow(Outcome::timed_out);
  }

 private:
  // The kernel chooses it once it has allowed and routed the connection.
  std::optional<IpAddress> source() const {
    asio::error_code ignored;
    const auto address = IpAddress::from(socket_.local_endpoint(ignored).data());
    return address && !address->is_unspecified() ? address : std::nullopt;
  }

  // ICMPv6 "administratively prohibited", from any filter on the way, has the errno of a local ban.
  Outcome why_not_connected(const asio::error_code& error) const {
    const Outcome outcome = outcome_of(error);
    return outcome == Outcome::denied && source() ? Outcome::unreachable : outcome;
  }

  // Each stage has the whole time-out, and its own meaning if that passes.
  void allow(Outcome if_late) {
    deadline_.expires_after(os::Millis(dial_.timeout_ms));
    deadline_.async_wait([self = shared_from_this(), if_late](asio::error_code cancelled) {
      // A wait that had already expired when the next stage began is not cancelled.
      if (cancelled || os::now() < self->deadline_.expiry()) return;
      self->has_news(if_late == Outcome::timed_out ? POLLOUT : POLLIN) ? self->allow(if_late)
                                                                       : self->end(if_late);
    });
  }

  // On a busy host the loop falls behind, and may come to a deadline before an answer that arrived in time.
  bool has_news(short events) {
    pollfd watched{socket_.native_handle(), events};
    return socket_.is_open() && poll(&watched, 1, 0) > 0;
  }

  void read_nonce() {
    if (!ended_) return;
    allow(Outcome::silent);
    received_.resize(dial_.nonce.size());
    asio::async_read(socket_, asio::buffer(received_),
                     [self = shared_from_this()](asio::error_code error, size_t count) {
                       if (self->received_.compare(0, count, self->dial_.nonce, 0, count) != 0)
                         return self->end(Outcome::wrong_host);
                       error ? self->end(Outcome::silent) : self->send_payload();
                     });
  }

  void send_payload() {
    if (!ended_) return;
    tcp_info info{};
    socklen_t length = sizeof info;
    getsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_INFO, &info, &length);
    const int round_trip = std::max(1, static_cast<int>(info.tcpi_rtt));
    if (result_.latency_us == 0 || round_trip < result_.latency_us) result_.latency_us = round_trip;
    asio::error_code ignored;
    if (result_.good_source_port == 0) result_.good_source_port = socket_.local_endpoint(ignored).port();
    if (answer_.packet == kHandshakeOnly) return end(Outcome::open);

    constexpr int kTcpHeader = 20;
    constexpr int kTimestamps = 12;
    const int headers = (dial_.address.v6 ? 40 : 20) + kTcpHeader +
                        ((info.tcpi_options & TCPI_OPT_TIMESTAMPS) != 0 ? kTimestamps : 0);
    const int segment = static_cast<int>(info.tcpi_snd_mss);
    const int bytes = answer_.packet == kFullSize ? 2 * segment : answer_.packet - headers;
    if (answer_.packet == kFullSize) answer_.packet = segment + headers;

    // Never written, so all calls share it.
    static std::array<uint8_t, kLargestPayload> zeros;
    const size_t size = std::clamp<size_t>(std::max(bytes, 0), kLengthBytes, kLargestPayload);
    put_length(length_.data(), size);
    const std::array<asio::const_buffer, 2> payload{asio::buffer(length_),
                                                    asio::buffer(zeros, size - kLengthBytes)};
    allow(Outcome::stalled);
    asio::async_write(socket_, payload,
                      [self = shared_from_this()](asio::error_code /*seen by the read*/, size_t) {});
    socket_.async_read_some(asio::buffer(received_, 1),
                            [self = shared_from_this()](asio::error_code error, size_t) {
                              self->end(error ? Outcome::silent : Outcome::open);
                            });
  }

  void end(Outcome outcome) {
    if (!ended_) return;
    answer_.outcome = outcome;
    asio::error_code ignored;
    socket_.close(ignored);
    deadline_.cancel();
    std::exchange(ended_, nullptr)();
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  const Dial& dial_;
  TcpResult& result_;
  Answer& answer_;
  std::function<void()> ended_;  // empty once the call is over
  std::string received_;
  std::array<uint8_t, kLengthBytes> length_{};
};

// Starts calls as they fall due and as descriptors allow.
class Switchboard {
 public:
  explicit Switchboard(std::deque<Target> targets) : waiting_(std::move(targets)) {}

  void run() {
    start_due();
    io_.run();
  }

 private:
  void start_due() {
    while (!waiting_.empty() && active_ < most_) {
      const Target target = waiting_.front();
      if (target.due > os::now()) {
        pace_.expires_at(target.due);
        pace_.async_wait([this](asio::error_code cancelled) {
          if (!cancelled) start_due();
        });
        return;
      }
      if (start(target)) waiting_.pop_front();
    }
  }

  bool start(const Target& target) {
    const auto call = std::make_shared<Call>(io_, target, [this] {
      --active_;
      start_due();
    });
    if (const auto error = call->open()) {
      // Out of descriptors: go on more slowly, and leave this host's listeners some to accept with.
      if (error.value() == EMFILE && active_ > 0) {
        most_ = (active_ + 1) / 2;
        return false;
      }
      target.result->answers[target.knock].outcome = outcome_of(error);
      return true;
    }
    ++active_;
    if (target.source_port != kKernelsPort) call->bind_source(target.source_port);
    const auto before =
        target.is_traced() ? bytes_let_out(os::Root(), target.dial->address.v6) : std::nullopt;
    call->start();
    // connect() sends the SYN before it returns. Other traffic can only make it seem to have left.
    const auto after = before ? bytes_let_out(os::Root(), target.dial->address.v6) : std::nullopt;
    constexpr int kSmallestSyn = 40;
    if (after) target.result->left_host = *after - *before >= kSmallestSyn || *after - *before < 0;
    return true;
  }

  asio::io_context io_{1};
  asio::steady_timer pace_{io_};
  std::deque<Target> waiting_;
  size_t active_ = 0;
  size_t most_ = kMostAtOnce;
};

// As a round begins, answers to the peers' calls move the same counters. By its end the host is quiet.
void look_again(const Target& target) {
  const Answer& answer = target.result->answers[target.knock];
  if (answer.outcome == Outcome::timed_out && target.result->left_host == true &&
      is_seen_discarded(target.dial->address, answer.port, target.source_port))
    target.result->left_host = false;
}

}  // namespace

std::vector<TcpResult> dial_all(const std::vector<Dial>& dials) {
  std::vector<TcpResult> results(dials.size());
  std::deque<Target> targets;
  const os::Time start = os::now();
  os::Time paced = start;
  std::set<std::tuple<IpAddress, int, int>> connections;
  for (size_t d = 0; d < dials.size(); ++d) {
    const Dial& dial = dials[d];
    for (size_t k = 0; k < dial.knocks.size(); ++k) {
      results[d].answers.push_back({dial.knocks[k].port, dial.knocks[k].packet});
      if (dial.address.is_cloud_metadata() || dial.knocks[k].port == kKernelsPort) continue;
      if (dial.per_second > 0) paced += std::chrono::microseconds(1'000'000 / dial.per_second);
      const int port = dial.knocks[k].port;
      const int source = dial.source_port != kNextPort ? dial.source_port
                         : port < kLastPort            ? port + 1
                                                       : port - 2;
      // Two connections cannot have the same ends.
      const bool is_new = source != kKernelsPort && connections.emplace(dial.address, port, source).second;
      targets.push_back(
          {&dial, &results[d], k, dial.per_second > 0 ? paced : start, is_new ? source : kKernelsPort});
    }
  }
  std::stable_sort(targets.begin(), targets.end(),
                   [](const Target& a, const Target& b) { return a.due < b.due; });
  Switchboard(targets).run();
  for (size_t d = 0; d < dials.size(); ++d) {
    if (dials[d].trace) results[d].neighbour = arp_answer(os::Root(), dials[d].address);
  }
  for (const Target& target : targets) look_again(target);
  return results;
}

}  // namespace allclear::probe
