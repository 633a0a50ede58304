"""Helpers for the tests that use support.replica_fixtures."""

# A tenant's pod asks from the loopback address that ends in its number.
RED, BLUE = 2, 3


def synced(server):
    server.wait_for_log("synced: ")
    return server
