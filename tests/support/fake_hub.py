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
LATE_REPLY = "do the work, but the gateway has given up"
USER = "owner"
QUOTA_SECONDS = 137
LICENSES = {"cc-by-4.0", "cc-by-sa-3.0", "cc-by-nc-4.0", "cc-by-sa-4.0", "mit", "other", "unknown"}
NOW = "2026-01-01T00:00:00.000Z"


class Refusal(Exception):
    def __init__(self, status, code="", body=None):
        headers = {"X-Error-Code": code, "Content-Type": "application/json"}
        body = body or {"error": code or "refused"}
        if status in (413, 504):  # these come from a gateway
            body, headers = (
                b"<html>%d ERROR</html>" % status,
                {"Content-Type": "text/html"},
            )
        if status == 429:
            headers["RateLimit"] = f'"api";r=0;t={QUOTA_SECONDS}'
        self.reply = status, body, headers


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def git_hash(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def is_large(path):
    return path.endswith((".parquet", ".npz", ".png"))


@dataclass
class PullRequest:
    title: str
    author: str
    base: str
    head: str
    status: str = "draft"


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    head: str = ""
    history: list = field(default_factory=list)  # of main
    pull_requests: list = field(default_factory=list)

    def commit(self, files, branch="main"):
        commit = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[commit] = files
        if branch == "main":
            self.head = commit
            self.history.append(commit)
        else:
            self.pull_requests[int(branch.removeprefix("refs/pr/")) - 1].head = commit
        return commit

    def resolve(self, revision):
        refs = {f"refs/pr/{k}": request.head for k, request in enumerate(self.pull_requests, 1)}
        commit = (refs | self.tags | {"main": self.head}).get(revision or "main", revision)
        if commit not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return commit

    def files(self, revision=None):
        return self.commits[self.resolve(revision)]


class FakeHub:
    """`faults` holds (pattern, fault) pairs, each used once: a status, DROP_REPLY,
    LATE_REPLY, a function to call first, or None to let one request pass."""

    max_commit_files = 250  # more time out
    max_card_bytes = 2**20
    page_size = 1000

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
                status, body, headers = self.route(f"{self.command} {url.path}")
                if fault is LATE_REPLY:
                    raise Refusal(504)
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
            f"POST /api/datasets/{REPO}/preupload/(?P<revision>[^/]+)": self.preupload,
            f"POST /datasets/{REPO}.git/info/lfs/objects/batch": self.batch,
            "PUT /objects/(?P<oid>.+)": self.upload,
            f"POST /api/datasets/{REPO}/commit/(?P<revision>[^/]+)": self.commit,
            "GET /api/whoami-v2": self.whoami,
            f"GET /api/datasets/{REPO}/discussions": self.discussions,
            f"POST /api/datasets/{REPO}/discussions": self.start_pull_request,
            f"GET /api/datasets/{REPO}/discussions/(?P<number>[0-9]+)": self.discussion,
            f"POST /api/datasets/{REPO}/discussions/(?P<number>[0-9]+)/status": self.set_status,
            f"POST /api/datasets/{REPO}/discussions/(?P<number>[0-9]+)/merge": self.merge,
            f"POST /api/datasets/{REPO}/tag/(?P<revision>[^/]+)": self.tag,
            f"(GET|HEAD) /datasets/{REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": self.download,
        }
        for pattern, handle in routes.items():
            if match := re.fullmatch(pattern, line):
                reply = handle(**{k: v and unquote(v) for k, v in match.groupdict().items()})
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
        if len(self.body) > self.hub.max_card_bytes:
            raise Refusal(413)
        card = yaml.load(json.loads(self.body)["content"].split("---\n")[1], yaml.CSafeLoader)
        if card.get("license", "unknown") not in LICENSES:
            raise Refusal(400, body={"errors": [{"message": '"license" must be one of [...]'}]})
        return {"errors": [], "warnings": []}

    def refs(self, name):
        # An annotated tag is listed with its own id, not its commit's.
        tags = [
            {"name": tag, "ref": f"refs/tags/{tag}", "targetCommit": git_hash(commit.encode())}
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
        listed = [
            entry
            for path, entry in entries.items()
            if path.startswith(prefix) and (deep or "/" not in path.removeprefix(prefix))
        ]
        start = int(self.query.get("cursor", [0])[0])
        end, headers = start + self.hub.page_size, {}
        if end < len(listed):
            following = f"{urlsplit(self.path).path}?recursive={deep}&cursor={end}"
            headers["Link"] = f'<{self.hub.address}{following}>; rel="next"'
        return 200, listed[start:end], headers

    def paths_info(self, name, revision):
        entries = self.entries(name, revision)
        return [entries[path] for path in parse_qs(self.body.decode())["paths"] if path in entries]

    def preupload(self, name, revision):
        present, files = self.repo(name, write=True).files(revision), []
        for path in (file["path"] for file in json.loads(self.body)["files"]):
            mode, oid = ("lfs", sha256) if is_large(path) else ("regular", git_hash)
            files.append({"path": path, "uploadMode": mode, "shouldIgnore": False})
            if path in present:
                files[-1]["oid"] = oid(present[path])
        return {"files": files}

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

    def commit(self, name, revision):
        repo = self.repo(name, write=True)
        head, files = repo.resolve(revision), dict(repo.files(revision))
        if len(self.body.splitlines()) - 1 > self.hub.max_commit_files:
            raise Refusal(504)
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", head) != head:
                raise Refusal(412)
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.hub.objects[value["oid"]]
            elif kind == "deletedFile":
                if value["path"] not in files:
                    raise Refusal(404, "EntryNotFound")
                del files[value["path"]]
        head = repo.commit(files, revision)
        return {"commitOid": head, "commitUrl": f"{self.hub.address}/datasets/{name}/commit/{head}"}

    def whoami(self):
        self.require_token()
        return {"name": USER}

    def discussion(self, name, number):
        request = self.repo(name).pull_requests[int(number) - 1]
        return {
            "num": int(number),
            "title": request.title,
            "author": {"name": request.author},
            "status": request.status,
            "createdAt": NOW,
            "repo": {"name": name, "type": "dataset"},
            "isPullRequest": True,
            "changes": {"base": "refs/heads/main"},
            "filesWithConflicts": [],
            "events": [],
        }

    def discussions(self, name):
        listed = [self.discussion(name, k + 1) for k in range(len(self.repo(name).pull_requests))]
        if "author" in self.query:
            listed = [each for each in listed if each["author"]["name"] in self.query["author"]]
        return {"discussions": listed, "start": 0, "count": len(listed)}

    def start_pull_request(self, name):
        repo, title = self.repo(name, write=True), json.loads(self.body)["title"]
        repo.pull_requests.append(PullRequest(title, USER, repo.head, repo.head))
        return {"num": len(repo.pull_requests)}

    def set_status(self, name, number):
        request = self.repo(name, write=True).pull_requests[int(number) - 1]
        status = json.loads(self.body)["status"]
        if request.status in ("merged", status):
            raise Refusal(400)
        request.status = status
        event = {"id": "1", "type": "status-change", "createdAt": NOW, "data": {"status": status}}
        return {"newStatus": event}

    def merge(self, name, number):
        repo = self.repo(name, write=True)
        request = repo.pull_requests[int(number) - 1]
        if request.status != "open" or request.head == request.base:
            raise Refusal(400)
        base, proposed, files = repo.files(request.base), repo.files(request.head), repo.files()
        changed = [path for path in base | proposed if base.get(path) != proposed.get(path)]
        if any(files.get(path) not in (base.get(path), proposed.get(path)) for path in changed):
            raise Refusal(400, body={"error": "This pull request has conflicts"})
        files = files | {path: proposed.get(path) for path in changed}
        repo.commit({path: content for path, content in files.items() if content is not None})
        request.status = "merged"
        return {}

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
