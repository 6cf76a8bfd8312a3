import hashlib
import io
import socket
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets import download
from rlsys.envs.tables.datasets.questions import read_split

QUESTIONS = "id\tutterance\tcontext\ttargetValue\nnt-1\twho?\tcsv/1-csv/1.csv\tAda\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault, content = self.server.fault, self.server.archive
        self.server.requests += 1
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:40], "wrong": content[::-1]}.get(fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A server on loopback, and an empty cache, in the place of the data set's own."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("WikiTableQuestions/data/random-split-1-dev.tsv", QUESTIONS)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.archive, server.fault, server.requests = archive.getvalue(), None, 0
        release = download.Release(
            f"http://127.0.0.1:{server.server_port}/wtq.zip",
            hashlib.sha256(server.archive).hexdigest(),
            tmp_path / "cache" / "WikiTableQuestions",
        )
        monkeypatch.setattr(download, "WTQ", release)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_wtq_is_downloaded_once_with_a_bar_on_standard_error(server, capsys):
    assert [q.id for _ in range(2) for q in read_split("wtq", "dev")] == ["nt-1", "nt-1"]
    printed = capsys.readouterr()
    assert (server.requests, printed.out) == (1, "")
    assert "100%" in printed.err


@pytest.mark.parametrize(
    ("fault", "message"), [("cut", "connection"), ("wrong", "checksum"), ("missing", "404")]
)
def test_a_failed_download_leaves_nothing_and_can_be_tried_again(server, tmp_path, fault, message):
    server.fault = fault
    with pytest.raises(DataError, match=f"{message}.*give its WikiTableQuestions folder"):
        read_split("wtq", "dev")
    assert list((tmp_path / "cache").iterdir()) == []
    server.fault = None
    assert len(read_split("wtq", "dev")) == 1


def test_ctrl_c_while_unpacking_leaves_nothing(server, tmp_path, monkeypatch):
    extract = zipfile.ZipFile.extractall

    def interrupted(*arguments):
        extract(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(zipfile.ZipFile, "extractall", interrupted)
    with pytest.raises(KeyboardInterrupt):
        read_split("wtq", "dev")
    assert list((tmp_path / "cache").iterdir()) == []


def test_no_network_and_no_cache_are_explained(server, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(DataError, match="check the network"):
            replace(download.WTQ, url=f"http://127.0.0.1:{deaf.getsockname()[1]}/").fetch()
    (tmp_path / "file").touch()
    with pytest.raises(DataError, match="cannot write to"):
        replace(download.WTQ, folder=tmp_path / "file" / "WikiTableQuestions").fetch()


def test_a_local_folder_named_wtq_wins(server, tmp_path):
    (tmp_path / "wtq").mkdir()
    (tmp_path / "wtq" / "dev.tsv").write_text(QUESTIONS.replace("nt-1", "mine"))
    assert ([q.id for q in read_split("wtq", "dev")], server.requests) == (["mine"], 0)
