"""ask_until_eof.py NAME SERVER...: keeps 16 queries in flight, and retries none, until its input ends."""

import json
import select
import socket
import sys

import dns.message

query = dns.message.make_query(sys.argv[1], "A").to_wire()
tally = {"answered": 0, "lost": 0}
print("asking", flush=True)
for _ in range(100_000):
    if select.select([sys.stdin], [], [], 0)[0]:
        break
    clients = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(16)]
    for i, client in enumerate(clients):
        client.settimeout(5)
        client.sendto(query, (sys.argv[2 + i % (len(sys.argv) - 2)], 53))
    for client in clients:
        with client:
            try:
                tally["answered" if client.recv(512)[6:8] == b"\0\1" else "lost"] += 1
            except OSError:
                tally["lost"] += 1
print(json.dumps(tally))
