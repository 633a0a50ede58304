"""Files that change or misbehave, and reloads that take long."""

import os
import signal

from rig.processes import free_port, wait_for
from support.monitoring import get, metric
from support.server import SANITIZED

HEAD = "@ 60 SOA ns admin 1 60 60 60 60\n@ NS ns\nns A 192.0.2.53\n"


def serve_zone(run_corefile, path, more=""):
    return run_corefile(f". {{\nbind 127.0.0.1\nfile {path} example {{\nreload 50ms\n}}\n{more}\n}}")


def test_an_included_file_is_followed_also_after_it_was_missing(run_corefile, tmp_path):
    zone, included, later = tmp_path / "zone", tmp_path / "included", tmp_path / "later"
    zone.write_text(HEAD + "$INCLUDE included\n")
    included.write_text("www A 192.0.2.1\n")
    server = serve_zone(run_corefile, zone)
    included.write_text("www A 192.0.2.2\n")
    server.expect("www.example", ["192.0.2.2"])

    zone.write_text(HEAD + "$INCLUDE later\n")
    server.wait_for_log("later: cannot read")
    later.write_text("www A 192.0.2.3\n")
    server.expect("www.example", ["192.0.2.3"])


def test_zone_files_that_coredns_serves(run_corefile, tmp_path):
    (tmp_path / "zone").write_text(
        HEAD + "@ CNAME ns\nca CAA 0 issue letsencrypt.org\n*.lab CNAME x.lab\nping CNAME pong\npong CNAME ping\n"
    )
    server = serve_zone(run_corefile, tmp_path / "zone")
    assert server.dig("ca.example", "CAA").data == ['0 issue "letsencrypt.org"']
    assert server.dig("example", "SOA").data == ["ns.example. admin.example. 1 60 60 60 60"]
    assert server.dig("example", "NS").data == ["ns.example."]
    assert server.lookup("a.lab.example") == server.lookup("ping.example") == "SERVFAIL"


def test_a_loop_through_two_zones_fails(run_corefile, tmp_path):
    (tmp_path / "zone").write_text(HEAD + "a CNAME a.other.\n")
    (tmp_path / "other").write_text(HEAD + "a CNAME a.example.\n")
    assert serve_zone(run_corefile, tmp_path / "zone", f"file {tmp_path}/other other").lookup("a.example") == "SERVFAIL"


def test_probes_are_answered_while_a_reload_waits_for_a_file(run_corefile, tmp_path):
    port = free_port()
    server = run_corefile(f". {{\nbind 127.0.0.1\nhealth 127.0.0.1:{port}\nwhoami\n}}")
    os.mkfifo(tmp_path / "zone")
    server.edit("whoami", f"file {tmp_path}/zone example")
    server.child.send_signal(signal.SIGUSR1)
    with open(tmp_path / "zone", "w") as slow:
        assert get(port, "/health")[0] == 200
        slow.write(HEAD)
    server.expect("ns.example", ["192.0.2.53"])


def test_probes_are_answered_while_a_reload_waits_for_a_resolver(forward, upstream):
    silent, port = upstream(lambda _: None), free_port()
    server = forward(upstream().address, more=f"health 127.0.0.1:{port}")
    added = f"errors\nforward corp dns.example {{\nresolver {silent.address}\n}}"
    server.edit("errors", added)
    server.child.send_signal(signal.SIGUSR1)
    wait_for(lambda: silent.seen)
    assert get(port, "/health")[0] == 200 and "reload failed" not in server.log
    server.wait_for_log("reload failed")
    assert server.lookup("www.corp") == ["192.0.2.1"]


def test_a_block_with_thousands_of_zones(run_corefile, upstream):
    port = free_port()
    # Under the sanitizers, the metrics of so many would take longer than a scrape may.
    zones = " ".join(f"zone-{i}.example" for i in range(2700 if SANITIZED else 0, 3000))
    body = f"bind 127.0.0.1\nprometheus 127.0.0.1:{port}\ncache\nacl {{\nblock type MX\n}}"
    server = run_corefile(f"{zones} {{\n{body}\nforward . {upstream().address}\n}}")
    assert server.lookup("www.zone-2999.example") == ["192.0.2.1"]
    assert server.lookup("www.zone-3000.example") == server.lookup("zone-7.example", "MX") == "REFUSED"
    assert metric(port, "coredns_dns_requests_total", zone="zone-2999.example.") == 1
