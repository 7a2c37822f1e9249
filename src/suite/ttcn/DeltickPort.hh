// The test port. Its parameter `link` is udp://HOST:PORT, or tcp://HOST:PORT for lines of text.
#ifndef DELTICK_PORT_HH
#define DELTICK_PORT_HH

#include <string>

#include "Deltick.hh"

namespace Deltick {

class DeltickPort : public DeltickPort_BASE {
public:
  explicit DeltickPort(const char *name = nullptr) : DeltickPort_BASE(name) {}
  void set_parameter(const char *name, const char *value) override;

protected:
  void user_map(const char *system_port) override;
  void user_unmap(const char *system_port) override;
  void outgoing_send(const OCTETSTRING &message) override;

private:
  void Handle_Fd_Event_Readable(int) override;
  void deliver(const std::string &message);

  std::string link;
  bool is_stream = false;
  int device = -1;
  // The start of a line whose end has not come.
  std::string pending;
};

} // namespace Deltick

#endif
