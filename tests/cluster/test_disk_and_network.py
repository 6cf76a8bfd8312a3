import subprocess
import sys

import torch

from tests.support.commands import checkpoint, needs_namespaces
from tests.support.countdown import COMMAND, finished


def test_a_full_disk_stops_the_run_with_the_cause_and_it_resumes_whole(tmp_path):
    needs_namespaces()
    (tmp_path / "small").mkdir()
    # The first checkpoint fits, and the next has no room beside it.
    script = (
        'mount -t tmpfs -o size=4m none small && "$@"; status=$?; cp -r small/run .; exit $status'
    )
    command = [sys.executable, "-m", "rlsys", *map(str, COMMAND), "--out", "small/run"]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "last.safetensors: No space left" in done.stderr
    unbroken = finished(tmp_path / "unbroken")
    assert 0 < checkpoint(tmp_path / "run")["step"] < unbroken["step"]
    torch.testing.assert_close(finished(tmp_path / "run"), unbroken, rtol=0, atol=0)


def test_a_local_run_sends_no_packet_although_it_has_a_route(tmp_path):
    needs_namespaces()
    script = """
        PATH=$PATH:/usr/sbin
        ip link set lo up && ip link add out type veth peer name sink
        for end in out sink; do ip link set $end addrgenmode none; ip link set $end up; done
        ip address add 10.98.0.1/24 dev out && ip route add default via 10.98.0.2
        sent() { awk '/out:/ { print $11 }' /proc/net/dev; }
        "$@" && sent
        echo control > /dev/udp/10.98.0.2/9 && sent
    """
    command = [sys.executable, "-m", "rlsys", *map(str, COMMAND), "--out", tmp_path]
    isolated = ["unshare", "--map-root-user", "--net", "bash", "-ec", script, "bash"]
    flags = ["--actors", "1", "--max-steps", "4"]
    done = subprocess.run(
        [*isolated, *command, *flags], capture_output=True, text=True, timeout=180
    )
    assert done.stdout.split() == ["0", "1"], done.stderr
