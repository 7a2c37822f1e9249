#include "DeltickPort.hh"

#include <cerrno>
#include <cstring>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

namespace Deltick {

void DeltickPort::set_parameter(const char *name, const char *value) {
  if (std::strcmp(name, "link") != 0) TTCN_error("no test port parameter is called %s", name);
  link = value;
}

void DeltickPort::user_map(const char *) {
  const size_t scheme = std::strlen("udp://"), colon = link.rfind(':');
  is_stream = link.rfind("tcp://", 0) == 0;
  if (!(is_stream || link.rfind("udp://", 0) == 0) || colon < scheme)
    TTCN_error("set the test port parameter `link` to udp://HOST:PORT or tcp://HOST:PORT");
  std::string host = link.substr(scheme, colon - scheme);
  if (host.size() > 1 && host.front() == '[') host = host.substr(1, host.size() - 2);
  addrinfo wanted = {}, *found = nullptr;
  wanted.ai_socktype = is_stream ? SOCK_STREAM : SOCK_DGRAM;
  if (const int error = getaddrinfo(host.c_str(), link.c_str() + colon + 1, &wanted, &found))
    TTCN_error("%s: %s", link.c_str(), gai_strerror(error));
  device = socket(found->ai_family, found->ai_socktype, 0);
  const bool is_open = device >= 0 && connect(device, found->ai_addr, found->ai_addrlen) == 0;
  const int cause = errno, on = 1;
  freeaddrinfo(found);
  if (!is_open) {
    close(device);
    TTCN_error("%s: %s", link.c_str(), std::strerror(cause));
  }
  if (is_stream) setsockopt(device, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  pending.clear();
  Handler_Add_Fd_Read(device);
}

void DeltickPort::user_unmap(const char *) {
  Handler_Remove_Fd_Read(device);
  close(device);
}

void DeltickPort::outgoing_send(const OCTETSTRING &message) {
  std::string bytes(reinterpret_cast<const char *>(static_cast<const unsigned char *>(message)), message.lengthof());
  if (is_stream) bytes += '\n';
  if (::send(device, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0)
    TTCN_error("cannot send to %s: %s", link.c_str(), std::strerror(errno));
}

void DeltickPort::Handle_Fd_Event_Readable(int) {
  static char buffer[1 << 16];
  const ssize_t length = recv(device, buffer, sizeof buffer, MSG_DONTWAIT);
  if (length < 0 && errno == EAGAIN) return;
  if (length < 0) TTCN_error("cannot receive from %s: %s", link.c_str(), std::strerror(errno));
  if (!is_stream) return deliver(std::string(buffer, length));
  if (length == 0) TTCN_error("%s has closed the connection", link.c_str());
  pending.append(buffer, length);
  for (size_t end; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1))
    deliver(pending.substr(0, end));
}

void DeltickPort::deliver(const std::string &message) {
  incoming_message(OCTETSTRING(message.size(), reinterpret_cast<const unsigned char *>(message.data())));
}

} // namespace Deltick
