"""`ringlet serve` with many clients, with slow ones, and when it is told to stop."""

import contextlib
import json
import random
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from records import png
from saved import SOFTMAX, digit, expected_probabilities, needs_images, serving, trained

CLIENTS = 64
DIGITS = 40
IDLE_SECONDS = 5
JSON = {"Content-Type": "application/json"}
BAD_REQUESTS = [
    ("/invocations", b'{"instances": [[1, 2, 3]]}', JSON, 400),
    ("/invocations", b"[" * 5000, JSON, 400),
    ("/invocations", png(digit(0))[:70], {"Content-Type": "image/png"}, 400),
    ("/invocations", b"1,2\n3", {"Content-Type": "text/csv"}, 400),
    ("/invocations", b"?", {"Content-Type": "text/html"}, 415),
    ("/v1/models/other:predict", b"{}", JSON, 404),
]


def resident_mib(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def keep_asking(server, seed, seconds):
    """One client on one connection, who checks every answer. Returns how many there were."""
    choose, count, end = random.Random(seed), 0, time.monotonic() + seconds
    with contextlib.closing(server.connect()) as connection:
        last = time.monotonic()
        while count == 0 or time.monotonic() < end:
            if time.monotonic() - last > IDLE_SECONDS / 2:
                connection.close()  # A busy machine has stalled us, and the server may hang up. It opens again.
            count, last = count + 1, time.monotonic()
            if choose.random() < 0.2:
                path, body, headers, status = choose.choice(BAD_REQUESTS)
                assert server.ask(path, body, headers, connection=connection)[0] == status
                continue
            rows = choose.sample(range(DIGITS), choose.choice([1, 1, 1, 2, 5]))
            if len(rows) == 1 and choose.random() < 0.3:
                body, headers = png(digit(rows[0])), {"Content-Type": "image/png"}
            else:
                body, headers = [list(digit(row)) for row in rows], JSON
            status, reply = server.ask("/invocations", body, headers, connection=connection)
            assert status == 200, reply
            for row, one in zip(rows, reply["predictions"], strict=True):
                pairs = zip(one["probabilities"], expected_probabilities(row), strict=True)
                assert all(abs(served - expected) <= 1e-5 for served, expected in pairs)
    return count


def crowd(server, seconds):
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_asking, server, seed, seconds) for seed in range(CLIENTS)]
        while not all(client.done() for client in clients):
            assert server.ask("/ping")[0] == 200
            time.sleep(0.1)
        return sum(client.result() for client in clients)


@needs_images
def test_64_clients_get_their_own_answers():
    with serving(SOFTMAX) as server:
        assert crowd(server, 2) >= CLIENTS


@needs_images
@pytest.mark.slow
def test_a_minute_of_64_clients_does_not_grow_the_server():
    with serving(SOFTMAX, "--connections", CLIENTS + 8) as server:
        for _ in range(4):  # Until each of its threads has served every kind of request.
            crowd(server, 3)
        before = resident_mib(server.process)
        answers = crowd(server, 60)
        after = resident_mib(server.process)
    print(f"{answers} answers; {before:.1f} MiB before, {after:.1f} MiB after")
    assert after <= 1.05 * before


def test_large_requests_that_wait_for_memory_get_their_own_answers(tmp_path):
    """Five have more body than may be received at once, and five more one-hot inputs than may be held."""
    levels, rows = 2000, 7500
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"v{i % levels},{i % levels % 7}\n" for i in range(3 * levels)))
    one_step = ("--optimizer", "sgd", "--lr", 100, "--batch-size", 16, "--no-shuffle", "--max-steps", 1)
    model = trained(tmp_path / "run", "linear", tmp_path / "t.csv", "--target", "y", "--val-split", 0, *one_step)
    bodies = [json.dumps([[f"v{client}"]] * rows).encode() for client in range(5)]
    bodies += [b" " * (14 << 20) + json.dumps([[f"v{client}"]]).encode() for client in range(5)]
    with serving(model) as server, ThreadPoolExecutor(len(bodies)) as pool:
        alone = server.predict([[f"v{client}"] for client in range(5)])
        replies = list(pool.map(server.predict, bodies))
    assert len(set(alone)) == 5
    assert [len(reply) for reply in replies] == [rows] * 5 + [1] * 5
    assert [reply[-1] for reply in replies] == pytest.approx(alone * 2)


def begin_request(server, body):
    """Sends all but the body's last byte, and waits until the server has taken the request up."""
    connection = server.connect()
    connection.putrequest("POST", "/invocations")
    connection.putheader("Content-Length", len(body))
    connection.putheader("Expect", "100-continue")
    connection.endheaders(body[:-1])
    assert connection.sock.recv(64, socket.MSG_PEEK).startswith(b"HTTP/1.1 100 ")
    return connection


def finish_request(connection, body):
    with contextlib.closing(connection):
        connection.send(body[-1:])
        return json.load(connection.getresponse())["predictions"][0]["classes"]


def test_slow_requests_do_not_block_ping():
    body = json.dumps(list(digit(0))).encode()
    with serving(SOFTMAX) as server:
        slow = [begin_request(server, body) for _ in range(CLIENTS)]
        assert server.ask("/ping")[0] == 200  # Had it waited for a thread, one of those would have timed out.
        assert [finish_request(connection, body) for connection in slow] == [7] * CLIENTS


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_requests_under_way_finish(stop):
    body = json.dumps(list(digit(0))).encode()
    with serving(SOFTMAX) as server:
        connection = begin_request(server, body)
        assert server.ask("/ping")[0] == 200
        server.process.send_signal(stop)

        def knock_until_refused():
            for _ in range(400):
                socket.create_connection(("127.0.0.1", server.port)).close()
                time.sleep(0.01)

        with pytest.raises(ConnectionError):
            knock_until_refused()
        assert finish_request(connection, body) == 7
        assert server.process.wait(60) == 0
