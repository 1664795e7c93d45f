"""Enough of the Hugging Face Hub's HTTP interface for the real clients to push and load."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

TOKEN = "hf_right"
REPO = r"(?P<name>[^/]+/[^/]+)"
DROP_REPLY = "do the work, then close the connection"


class Refusal(Exception):
    def __init__(self, status, code="", body=None):
        self.reply = status, body or {"error": code or "refused"}, {"X-Error-Code": code}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def git_hash(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def is_large(path):
    return path.endswith((".parquet", ".npz", ".png"))


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    head: str = ""

    def commit(self, files):
        self.head = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[self.head] = files

    def resolve(self, revision):
        commit = self.head if revision in (None, "main") else self.tags.get(revision, revision)
        if commit not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return commit

    def files(self, revision=None):
        return self.commits[self.resolve(revision)]


class FakeHub:
    """`faults` holds (pattern, fault) pairs, each used once: a status, DROP_REPLY or a function."""

    def __init__(self):
        self.repos, self.objects, self.faults, self.log = {}, {}, [], []
        self.lock = threading.Lock()
        server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"hub": self}))
        self.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def requests(self, pattern):
        return [(line, size) for line, size in self.log if re.search(pattern, line)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def serve(self):
        url = urlsplit(self.path)
        self.query, line = parse_qs(url.query), f"{self.command} {unquote(url.path)}"
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.hub.lock:
            planned = next((f for f in self.hub.faults if re.search(f[0], line)), None)
            fault = planned and self.hub.faults.pop(self.hub.faults.index(planned))[1]
            try:
                if isinstance(fault, int):
                    raise Refusal(fault)
                if callable(fault):
                    fault()
                status, body, headers = self.route(line)
            except Refusal as refusal:
                status, body, headers = refusal.reply
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.hub.log.append((line, 0 if self.command == "HEAD" else len(content)))
        if fault is DROP_REPLY:
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def route(self, line):
        routes = {
            "POST /api/repos/create": self.create,
            "POST /api/validate-yaml": self.validate,
            f"GET /api/datasets/{REPO}/refs": self.refs,
            f"GET /api/datasets/{REPO}(/revision/(?P<revision>[^/]+))?": self.info,
            f"GET /api/datasets/{REPO}/tree/(?P<revision>[^/]+)/?(?P<under>.*)": self.tree,
            f"POST /api/datasets/{REPO}/paths-info/(?P<revision>[^/]+)": self.paths_info,
            f"POST /api/datasets/{REPO}/preupload/main": self.preupload,
            f"POST /datasets/{REPO}.git/info/lfs/objects/batch": self.batch,
            "PUT /objects/(?P<oid>.+)": self.upload,
            f"POST /api/datasets/{REPO}/commit/main": self.commit,
            f"POST /api/datasets/{REPO}/tag/(?P<revision>[^/]+)": self.tag,
            f"(GET|HEAD) /datasets/{REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": self.download,
        }
        for pattern, handle in routes.items():
            if match := re.fullmatch(pattern, line):
                reply = handle(**match.groupdict())
                return reply if isinstance(reply, tuple) else (200, reply, {})
        raise Refusal(404)

    def require_token(self):
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, body={"error": "Invalid credentials in Authorization header"})

    def repo(self, name, write=False):
        if name not in self.hub.repos:
            raise Refusal(404, "RepoNotFound")
        if write or self.hub.repos[name].private:
            self.require_token()
        return self.hub.repos[name]

    def create(self):
        self.require_token()
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        reply = {"url": f"{self.hub.address}/datasets/{name}"}
        if name in self.hub.repos:
            raise Refusal(409, body=reply)
        self.hub.repos[name] = Repo(asked.get("private", asked.get("visibility") == "private"))
        self.hub.repos[name].commit({".gitattributes": b"*.parquet filter=lfs\n"})
        return reply

    def validate(self):
        yaml.load(json.loads(self.body)["content"].split("---\n")[1], yaml.CSafeLoader)
        return {"errors": [], "warnings": []}

    def refs(self, name):
        tags = [
            {"name": tag, "ref": f"refs/tags/{tag}", "targetCommit": commit}
            for tag, commit in self.repo(name).tags.items()
        ]
        return {"branches": [], "converts": [], "tags": tags}

    def info(self, name, revision):
        repo = self.repo(name)
        siblings = [{"rfilename": path} for path in repo.files(revision)]
        return {
            "id": name,
            "sha": repo.resolve(revision),
            "private": repo.private,
            "siblings": siblings,
        }

    def entries(self, name, revision):
        entries = {}
        for path, content in self.repo(name).files(revision).items():
            entries[path] = {
                "type": "file",
                "path": path,
                "size": len(content),
                "oid": git_hash(content),
            }
            if is_large(path):
                lfs = {"oid": sha256(content), "size": len(content), "pointerSize": 130}
                entries[path] |= {"lfs": lfs, "oid": git_hash(b"pointer")}
            while path := path.rpartition("/")[0]:
                entries[path] = {"type": "directory", "path": path, "size": 0, "oid": "0" * 40}
        return entries

    def tree(self, name, revision, under):
        entries, prefix = self.entries(name, revision), under and under + "/"
        if under and entries.get(under, {}).get("type") != "directory":
            raise Refusal(404, "EntryNotFound")
        deep = self.query.get("recursive", [""])[0].lower() == "true"
        return [
            entry
            for path, entry in entries.items()
            if path.startswith(prefix) and (deep or "/" not in path.removeprefix(prefix))
        ]

    def paths_info(self, name, revision):
        entries = self.entries(name, revision)
        return [entries[path] for path in parse_qs(self.body.decode())["paths"] if path in entries]

    def preupload(self, name):
        self.repo(name, write=True)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = ["lfs" if is_large(path) else "regular" for path in paths]
        return {
            "files": [
                {"path": p, "uploadMode": m, "shouldIgnore": False}
                for p, m in zip(paths, modes, strict=True)
            ]
        }

    def batch(self, name):
        self.repo(name, write=True)
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.hub.objects:
                each["actions"] = {"upload": {"href": f"{self.hub.address}/objects/{each['oid']}"}}
        return {"objects": objects}

    def upload(self, oid):
        assert sha256(self.body) == oid
        self.hub.objects[oid] = self.body
        return {}

    def commit(self, name):
        repo = self.repo(name, write=True)
        files = dict(repo.files())
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", repo.head) != repo.head:
                raise Refusal(412)
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.hub.objects[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        repo.commit(files)
        return {
            "commitOid": repo.head,
            "commitUrl": f"{self.hub.address}/datasets/{name}/commit/{repo.head}",
        }

    def tag(self, name, revision):
        repo, tag = self.repo(name, write=True), json.loads(self.body)["tag"]
        if tag in repo.tags:
            raise Refusal(409)
        repo.tags[tag] = repo.resolve(revision)
        return {}

    def download(self, name, revision, path):
        repo = self.repo(name)
        headers = {"X-Repo-Commit": repo.resolve(revision)}
        if (content := repo.files(revision).get(path)) is None:
            return 404, b"", headers | {"X-Error-Code": "EntryNotFound"}
        headers["ETag"] = f'"{sha256(content) if is_large(path) else git_hash(content)}"'
        if part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return 206, content[int(part[1]) : int(part[2] or len(content)) + 1], headers
        return 200, content, headers
