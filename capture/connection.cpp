#include "capture/connection.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>

#include "capture/protocol.hpp"
#include "support/error.hpp"

namespace urr::capture {
namespace {

Descriptor open_socket(int flags = 0) {
  return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
}

template <typename Operation>
bool at_address(const Descriptor& socket, std::string_view name, Operation operation) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return operation(socket.get(), reinterpret_cast<const sockaddr*>(&address),
                   offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

std::optional<ucred> trusted_peer(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid == geteuid() || peer.uid == 0 ? std::optional(peer) : std::nullopt;
}

/// One byte, with room for one descriptor.
struct Parcel {
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

/// What a guest says first.
struct Hello {
  Rank rank;
  std::array<char, 116> escaping_program{};
};

/// Returns no descriptor if the collector is out of reach.
Descriptor say_hello(const char* listener_name, const Hello& hello) {
  Descriptor socket = open_socket();
  if (listener_name == nullptr) return {};
  while (!at_address(socket, listener_name, connect)) {
    if (errno != EINTR) return {};
  }
  if (!trusted_peer(socket) || send(socket.get(), &hello, sizeof hello, MSG_NOSIGNAL) < 0)
    return {};
  return socket;
}

}  // namespace

Listener::Listener()
    : name_(format("urr-{}-{}", getpid(), now())), socket_(open_socket(SOCK_NONBLOCK)) {
  if (!at_address(socket_, name_, bind) || listen(socket_.get(), SOMAXCONN) != 0) {
    throw Error("cannot open a local socket: {}", last_error());
  }
}

std::vector<pollfd> Listener::sources() const {
  std::vector<pollfd> sources{{socket_.get(), POLLIN, 0}};
  for (const Guest& guest : silent_) sources.push_back({guest.socket.get(), POLLIN, 0});
  return sources;
}

std::vector<Guest> Listener::take_guests() {
  while (Descriptor socket{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    if (const auto peer = trusted_peer(socket)) silent_.push_back({std::move(socket), peer->pid});
  }
  std::vector<Guest> guests;
  for (Guest& guest : std::exchange(silent_, {})) {
    Hello hello;
    const ssize_t received = recv(guest.socket.get(), &hello, sizeof hello, MSG_DONTWAIT);
    if (received == sizeof hello) {
      hello.escaping_program.back() = '\0';
      guest.rank = hello.rank;
      guest.escaping_program = hello.escaping_program.data();
      guests.push_back(std::move(guest));
    } else if (received < 0 && errno == EAGAIN) {
      silent_.push_back(std::move(guest));
    }
  }
  return guests;
}

void send_ring(const Guest& guest, const Descriptor& ring) {
  Parcel parcel;
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  store(CMSG_DATA(rights), ring.get());
  if (!ring) parcel.message.msg_controllen = 0;
  sendmsg(guest.socket.get(), &parcel.message, MSG_NOSIGNAL);
}

Descriptor request_ring(const char* listener_name) {
  const Descriptor socket = say_hello(listener_name, {own_rank()});
  Parcel parcel;
  ssize_t received = 0;
  do {
    received = recvmsg(socket.get(), &parcel.message, MSG_CMSG_CLOEXEC);
  } while (received < 0 && errno == EINTR);
  if (received != 1) {
    tell(format("process {} runs unrecorded, as it cannot reach \"urr record\": {}", getpid(),
                listener_name == nullptr
                    ? format("{} was taken out of its environment", collector_variable)
                    : "that has ended, or runs as another user or on another machine"));
    return {};
  }
  const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
  return rights != nullptr ? Descriptor(load<int>(CMSG_DATA(rights))) : Descriptor();
}

void report_escape(const char* listener_name, std::string_view program) {
  Hello hello;
  program.copy(hello.escaping_program.data(), hello.escaping_program.size() - 1);
  if (!program.empty()) say_hello(listener_name, hello);
}

}  // namespace urr::capture
