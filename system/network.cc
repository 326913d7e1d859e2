#include "system/network.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <future>
#include <memory>
#include <thread>

#include "system/error.h"
#include "system/signals.h"
#include "system/text.h"

namespace optswarm {
namespace {

using AddressList = std::shared_ptr<addrinfo>;

/// getaddrinfo has no timeout, so it runs on a thread that can be left behind.
AddressList look_up(const Address& address) {
  std::packaged_task<std::pair<int, AddressList>()> task([address] {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    const int code =
        getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
    return std::pair{code, code == 0 ? AddressList(found, freeaddrinfo) : nullptr};
  });
  auto answer = task.get_future();
  std::thread(std::move(task)).detach();
  const TimePoint deadline = Clock::now() + 5s;
  while (answer.wait_for(500ms) != std::future_status::ready) {
    if (Clock::now() > deadline || stop_signal() != 0)
      fail("cannot resolve {}: no answer", address.host);
  }
  const auto [code, list] = answer.get();
  if (code != 0) fail("cannot resolve {}: {}", address.host, gai_strerror(code));
  for (addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET) return {list, entry};
  }
  return list;
}

Address numeric(const sockaddr* address, socklen_t length) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return {.host = host.data(), .port = static_cast<uint16_t>(std::stoi(port.data()))};
}

Fd tcp_socket(const addrinfo& info) {
  Fd fd(socket(info.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return fd;
}

}  // namespace

Address Address::parse(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest.starts_with("tcp://")) rest.remove_prefix(6);
  const size_t colon = rest.rfind(':');
  std::string_view host = rest.substr(0, colon);
  const bool bracketed =
      host.starts_with('[') && host.ends_with(']') && host.find(':') != std::string_view::npos;
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::string_view port = colon == std::string_view::npos ? "" : rest.substr(colon + 1);
  Address address;
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  const bool host_is_plain = host == "*" || std::ranges::all_of(host, [&](unsigned char c) {
                               return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' ||
                                      (bracketed && (c == ':' || c == '%'));
                             });
  if (error != std::errc{} || end != port.end() || !host_is_plain) {
    refuse("\"{}\" is not an address of the form HOST:PORT, with a port up to 65535", text);
  }
  address.host = host.empty() ? "127.0.0.1" : host;
  if (host == "*") address.host = "0.0.0.0";
  return address;
}

Address Address::resolved() const {
  const AddressList info = look_up(*this);
  return numeric(info->ai_addr, info->ai_addrlen);
}

bool Address::is_loopback() const {
  const std::string number = resolved().host;
  return number.starts_with("127.") || number == "::1";
}

std::string Address::str() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Fd reserve(Address& address) {
  const AddressList info = look_up(address);
  Fd fd = tcp_socket(*info);
  sockaddr_storage storage{};
  auto* bound = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  if (bind(fd.get(), info->ai_addr, info->ai_addrlen) != 0 ||
      getsockname(fd.get(), bound, &length) != 0) {
    fail("cannot listen on {}: {}", address.str(), errno_text());
  }
  address.port = numeric(bound, length).port;
  return fd;
}

Fd listen_on(Address& address) {
  Fd fd = reserve(address);
  if (listen(fd.get(), SOMAXCONN) != 0)
    fail("cannot listen on {}: {}", address.str(), errno_text());
  return fd;
}

Fd connect_to(const Address& address, Millis timeout, const std::function<bool()>& give_up) {
  const AddressList info = look_up(address);
  Fd fd = tcp_socket(*info);
  int cause = connect(fd.get(), info->ai_addr, info->ai_addrlen) == 0 ? 0 : errno;
  const TimePoint deadline = Clock::now() + timeout;
  while (cause == EINPROGRESS) {
    pollfd event{.fd = fd.get(), .events = POLLOUT, .revents = 0};
    socklen_t length = sizeof cause;
    if (poll(&event, 1, 100) > 0) {
      getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &cause, &length);
    } else if (Clock::now() > deadline || (give_up && give_up())) {
      cause = ETIMEDOUT;
    }
  }
  if (cause != 0) fail("cannot reach {}: {}", address.str(), errno_text(cause));
  return fd;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace optswarm
