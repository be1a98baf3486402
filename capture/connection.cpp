#include "capture/connection.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "support/error.hpp"

namespace urr::capture {
namespace {

Descriptor open_socket() {
  return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

template <typename Operation>
bool at_address(const Descriptor& socket, const std::string& name, Operation operation) {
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

}  // namespace

Listener::Listener() : name_(format("urr-{}-{}", getpid(), now())), socket_(open_socket()) {
  if (!at_address(socket_, name_, bind) || listen(socket_.get(), SOMAXCONN) != 0) {
    throw Error("cannot open a local socket: {}", last_error());
  }
}

std::optional<Listener::Guest> Listener::accept() const {
  Descriptor guest(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  const auto peer = trusted_peer(guest);
  if (!peer) return std::nullopt;
  return Guest{std::move(guest), peer->pid};
}

void send_ring(const Descriptor& socket, const Descriptor& ring) {
  Parcel parcel;
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  store(CMSG_DATA(rights), ring.get());
  sendmsg(socket.get(), &parcel.message, MSG_NOSIGNAL);
}

Descriptor request_ring(const std::string& listener_name) {
  const Descriptor socket = open_socket();
  if (!at_address(socket, listener_name, connect) || !trusted_peer(socket)) return {};
  Parcel parcel;
  ssize_t received = 0;
  do {
    received = recvmsg(socket.get(), &parcel.message, MSG_CMSG_CLOEXEC);
  } while (received < 0 && errno == EINTR);
  const cmsghdr* rights = received == 1 ? CMSG_FIRSTHDR(&parcel.message) : nullptr;
  return rights != nullptr ? Descriptor(load<int>(CMSG_DATA(rights))) : Descriptor();
}

}  // namespace urr::capture
