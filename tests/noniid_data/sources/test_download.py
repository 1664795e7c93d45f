import io
import subprocess
import sys
import threading
from dataclasses import replace
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from noniid_data import CATALOGUE, load_partition
from noniid_data.sources import download
from noniid_data.sources.catalogue import OfficialFile

IMAGES = np.random.RandomState(0).randint(0, 256, (200, 28, 28), np.uint8)
SAVED = io.BytesIO()
np.savez(
    SAVED,
    **{
        f"{s}_{k}": v
        for s in ("train", "val", "test")
        for k, v in (("images", IMAGES), ("labels", np.arange(200) % 2))
    },
)
BODY = SAVED.getvalue()
PROGRAM = """
import sys, dataclasses, noniid_data as nd
from noniid_data.sources.catalogue import OfficialFile
files = [OfficialFile("breastmnist.npz", *sys.argv[1:])]
nd.CATALOGUE["scans"] = dataclasses.replace(nd.CATALOGUE["breastmnist"], name="scans", files=files)
print(nd.load_partition("scans", "iid", 0, num_clients=1).x.sum())
"""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.requests += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = b"<html>Please sign in</html>" if fault == "html" else BODY
        if not self.headers["User-Agent"].startswith("noniid-data"):  # as Zenodo has done
            return self.send_error(403)
        self.send_response(503 if fault == "503" else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault in ("truncated", "stalled") else body)
        if fault == "stalled":
            self.server.stalled.set()
            self.rfile.read(1)


@pytest.fixture
def server(monkeypatch, cold_cache):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.faults, server.requests, server.stalled = [], 0, threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    server.url = f"http://127.0.0.1:{server.server_port}/breastmnist.npz"
    file = OfficialFile("breastmnist.npz", server.url, md5(BODY).hexdigest())
    entry = replace(CATALOGUE["breastmnist"], name="scans", files=[file])
    monkeypatch.setitem(CATALOGUE, "scans", entry)
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    command = [sys.executable, "-c", PROGRAM, file.url, file.md5]
    server.start_process = lambda: subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    yield server
    server.shutdown()


def load(**options):
    np.testing.assert_array_equal(
        load_partition("scans", "iid", 0, num_clients=1, **options).x, IMAGES
    )


def data_files(folder):
    return [
        path
        for path in folder.rglob("*")
        if path.is_file() and path.stat().st_size and path.name != "lock"
    ]


def test_a_download_outlasts_faults_and_is_not_repeated(server, capsys):
    server.faults += ["503", "truncated", "html"]
    load()
    load()
    assert server.requests == 4 and "%|" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["503", "truncated", "html"])
def test_a_lasting_fault_leaves_nothing_and_says_what_to_do(server, cold_cache, fault):
    server.faults += [fault] * 100
    with pytest.raises(download.DownloadError, match=server.url) as raised:
        load()
    assert server.requests == download.RETRIES + 1 and not data_files(cold_cache)
    with open(str(raised.value).split("save it as ")[1], "wb") as by_hand:
        by_hand.write(BODY)
    load()


def test_a_killed_download_is_cleared_away(server, cold_cache):
    server.faults.append("stalled")
    with server.start_process() as process:
        assert server.stalled.wait(60)
        process.kill()
    load()
    assert [path.name for path in data_files(cold_cache / "downloads")] == ["breastmnist.npz"]


def test_ten_processes_share_one_download(server):
    processes = [server.start_process() for _ in range(10)]
    assert [int(process.communicate()[0]) for process in processes] == [IMAGES.sum()] * 10
    assert server.requests == 1


def test_root_is_read_first_and_never_written(server, tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/breastmnist.npz").write_bytes(BODY)
    load(root=tmp_path / "root")
    assert server.requests == 0 and len(list((tmp_path / "root").iterdir())) == 1


def test_a_cache_that_was_cut_short_is_filled_again(server, cold_cache):
    load()
    cached = cold_cache / "arrays/scans/train-x.npy"
    cached.write_bytes(cached.read_bytes()[:5000])
    load()
    assert server.requests == 1


def test_datasets_of_one_archive_share_its_download(server, monkeypatch):
    for name in ("scans", "more-scans"):
        entry = replace(CATALOGUE["scans"], name=name, download_folder="shared")
        monkeypatch.setitem(CATALOGUE, name, entry)
        assert len(load_partition(name, "iid", 0, num_clients=1)) == len(IMAGES)
    assert server.requests == 1
