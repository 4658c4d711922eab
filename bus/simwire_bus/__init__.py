"""Messages, codec, sockets and the journal. The wire is public (docs/protocol.md); these modules are private."""
