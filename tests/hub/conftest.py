"""A stand-in for the Hub on loopback, and the real client in a process that knows no other Hub."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

TOKEN = "hf_stand_in"
# huggingface_hub reads its endpoint once, on import. So the client has its own process, which runs what it is sent.
CLIENT = """
import json, sys
answers, sys.stdout = sys.stdout, sys.stderr
names = {}
for line in sys.stdin:
    *statements, expression = json.loads(line)
    try:
        exec("\\n".join(statements), names)
        answer = eval(expression, names)
    except Exception as error:
        answer = f"{type(error).__name__}: {error}"
    print(json.dumps(answer, default=str), file=answers, flush=True)
"""


class Repository:
    def __init__(self, private):
        self.private = private
        self.commits = {"0" * 40: {}}
        self.branches = {"main": "0" * 40}

    def files(self, revision="main"):
        return self.commits[self.branches.get(revision, revision)]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, headers=()):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(content))):
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def missing(self, what, *headers):
        self.reply({"error": what}, 404, [("X-Error-Code", f"{what}NotFound"), *headers])

    def route(self):
        path = urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, path))
        signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/validate-yaml":
            return self.reply({})
        if self.command == "POST" and not signed_in:
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        match = re.fullmatch(r"(?:/api)?(?:/models)?/((?:spaces/)?[^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?", path)
        repository = match and self.server.repositories.get(match[1])
        if not repository or (repository.private and not signed_in):
            return self.missing("Repo")
        action, revision = match[2] or "revision", unquote(match[3] or "main")
        commit = repository.branches.get(revision, revision)
        if action == "branch":
            repository.branches.setdefault(revision, repository.branches["main"])
            return self.reply({})
        if commit not in repository.commits:
            return self.missing("Revision")
        if action == "commit":
            return self.commit(match[1], revision, body)
        if action == "preupload":
            paths = [file["path"] for file in json.loads(body)["files"]]
            return self.reply({"files": [{"path": p, "uploadMode": "regular", "shouldIgnore": False} for p in paths]})
        if action == "revision":
            siblings = [{"rfilename": name} for name in repository.files(commit)]
            return self.reply({"id": match[1], "sha": commit, "private": repository.private, "siblings": siblings})
        content = repository.files(commit).get(unquote(match[4]))
        if content is None:
            return self.missing("Entry", ("X-Repo-Commit", commit))
        self.reply(content, headers=[("X-Repo-Commit", commit), ("ETag", f'"{hashlib.sha1(content).hexdigest()}"')])

    do_GET = do_HEAD = do_POST = route

    def create(self, request):
        name = f"{'spaces/' * (request.get('type') == 'space')}{request['organization']}/{request['name']}"
        exists = name in self.server.repositories
        private = bool(request.get("private")) or request.get("visibility") == "private"
        self.server.repositories.setdefault(name, Repository(private))
        self.reply({"url": f"{self.server.url}/{name}"}, 409 if exists else 200)

    def commit(self, name, branch, body):
        repository = self.server.repositories[name]
        added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
        files = repository.files(branch) | {file["path"]: base64.b64decode(file["content"]) for file in added}
        commit = repository.branches[branch] = f"{len(repository.commits):040x}"
        repository.commits[commit] = files
        self.reply({"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"})


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.token = f"http://127.0.0.1:{server.server_port}", TOKEN
        server.repositories, server.requests = {}, []
        server.environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": server.url,
            "HF_HOME": str(tmp_path_factory.mktemp("hf-home")),
            **{f"HF_HUB_DISABLE_{part}": "1" for part in ("TELEMETRY", "UPDATE_CHECK", "XET", "PROGRESS_BARS")},
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def client(hub):
    """``client(statement, ..., expression)`` gives the expression's value, or an error's class and message."""
    command = [sys.executable, "-c", CLIENT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=hub.environment) as process:

        def run(*lines):
            process.stdin.write(json.dumps(lines).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield run
