import http.client
import json
import re
import signal
import subprocess
from pathlib import Path

from rig.processes import BUILD, NotYet, wait_for


def get(port, path, host="127.0.0.1"):
    connection = http.client.HTTPConnection(host, port, timeout=10)
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read().decode()


def samples(port, series, host="127.0.0.1", **labels):
    """The values of the samples that have these labels."""
    found = re.findall(rf"^{series}(\{{.*\}})? (\S+)$", get(port, "/metrics", host)[1], re.MULTILINE)
    wanted = [f'{name}="{value}"' for name, value in labels.items()]
    return [float(value) for has, value in found if all(label in has for label in wanted)]


def metric(port, series, **labels):
    """Their sum. There must be some."""
    if values := samples(port, series, **labels):
        return sum(values)
    raise NotYet(f"there is no {series} with {labels}")


def start_load(port, folder, rows, *options):
    """Checked queries in the background. `rows` are as rollcall-load reads them, with spaces for tabs."""
    path = folder / f"load-{len(list(folder.glob('load-*')))}.tsv"
    path.write_text("".join(row.replace(" ", "\t") + "\n" for row in rows))
    command = [BUILD / "rollcall-load", f"server=127.0.0.1:{port}", f"workload={path}", *options]
    load = subprocess.Popen(command, stdout=subprocess.PIPE)
    # Until the generator blocks SIGTERM, that signal would end it without a tally.
    wait_for(lambda: load.poll() is not None or blocks(load, signal.SIGTERM), "the load to start")
    return load


def blocks(process, number):
    mask = re.search(r"^SigBlk:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text(), re.MULTILINE)[1]
    return bool(int(mask, 16) & 1 << (number - 1))


def finish_load(load):
    """Ends it, and returns its tally."""
    load.terminate()
    return json.loads(load.communicate(timeout=30)[0])


def assert_all_right(load):
    tally = finish_load(load)
    assert (tally["wrong"], tally["lost"]) == (0, 0) and tally["right"] > 0
