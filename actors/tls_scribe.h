#pragma once

#include <caf/io/network/default_multiplexer.hpp>
#include <caf/io/scribe.hpp>

namespace optswarm {

/// A broker's connection over CAF's TLS session, which CAF itself offers only to its own protocol.
/// It owns `fd`, and is null if the handshake fails at once.
caf::io::scribe_ptr make_tls_scribe(caf::io::network::default_multiplexer& multiplexer, int fd,
                                    bool accepted);

}  // namespace optswarm
