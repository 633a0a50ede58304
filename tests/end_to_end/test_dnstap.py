"""With the reference collector."""

import json
import os
import signal

import pytest

from rig.processes import Process, free_port, wait_for
from support.monitoring import assert_all_right, start_load
from support.needs import need


@pytest.fixture
def collect(tmp_path, cleanup):
    need("dnstap")

    def start(*where):
        return cleanup.enter_context(Process(["dnstap", *where, "-j"], tmp_path / f"tap-{free_port()}.log"))

    return start


def frames(collector):
    return [json.loads(line) for line in collector.log.splitlines() if line.startswith("{") and line.endswith("}")]


def wait_for_frames(server, collector):
    wait_for(lambda: server.lookup("ready.cluster.local") and frames(collector), pause=0.1)


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_each_message_arrives_once(forward, upstream, collect, transport):
    scripted = upstream()
    place = f"{os.environ['XDG_RUNTIME_DIR']}/tap" if transport == "unix" else f"127.0.0.1:{free_port()}"
    server = forward(scripted.address, more=f"dnstap {transport}://{place} full {{\nidentity one\nextra more\n}}")
    collector = collect("-u" if transport == "unix" else "-l", place)
    wait_for_frames(server, collector)
    server.dig("www.example", "-b", "127.0.0.9")

    def found():
        return {frame["message"]["type"]: frame for frame in frames(collector) if "www.example" in str(frame)}

    wait_for(lambda: len(found()) == 4)
    assert sum("www.example" in str(frame) for frame in frames(collector)) == 4
    reply = found()["CLIENT_RESPONSE"]
    assert (reply["identity"], reply["message"]["query_address"]) == ("one", "127.0.0.9")
    assert "192.0.2.1" in reply["message"]["response_message"]
    assert found()["FORWARDER_QUERY"]["message"]["response_port"] == scripted.port


def test_a_stuck_collector_costs_no_answer(forward, upstream, collect, tmp_path):
    place = f"{os.environ['XDG_RUNTIME_DIR']}/tap"
    collector = collect("-u", place)
    server = forward(upstream().address, more=f"dnstap unix://{place} full")
    wait_for_frames(server, collector)
    collector.child.send_signal(signal.SIGSTOP)
    load = start_load(
        server.port, tmp_path, ["api.shop.svc.cluster.local A NOERROR 10.96.10.1"], "rate=4000", "duration=1m"
    )
    wait_for(lambda: server.metric("rollcall_dnstap_dropped_total") > 0, timeout=60, pause=0.1)
    assert_all_right(load)

    collector.kill()
    wait_for_frames(server, collect("-u", place))
