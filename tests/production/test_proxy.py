"""The nginx configuration in docs/deployment.md, behind a real nginx."""

import re
import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from tests.console import NO_MODEL, Console, follow, free_port, wait_for
from tests.production.trials import hears

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="Install nginx to try the proxy")

PAGE = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
TEMPORARY = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=localhost"
    subprocess.run(["openssl", *make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    with Console(folder / "data", EMBEDDING_MODEL=NO_MODEL, PUBLIC_URL=f"https://127.0.0.1:{port}") as console:
        site = re.search(r"```nginx\n(.*?)```", PAGE, re.DOTALL)[1]
        for old, new in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "127.0.0.1:8000": console.url.removeprefix("http://"),
            "/etc/ssl/memory/fullchain.pem": "cert",
            "/etc/ssl/memory/privkey.pem": "key",
            "/var/log/nginx/memory.log": "access.log",
        }.items():
            assert old in site
            site = site.replace(old, new)
        head = "daemon off; master_process off; pid nginx.pid; events {}"
        (folder / "nginx.conf").write_text(f"{head} http {{ access_log off; {TEMPORARY} {site} }}")
        with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as nginx:
            try:
                wait_for(lambda: (folder / "nginx.pid").exists() or nginx.poll())
                console.tls = ssl.create_default_context(cafile=folder / "cert")
                console.public, console.access_log = f"https://127.0.0.1:{port}", folder / "access.log"
                yield console
            finally:
                nginx.terminate()


def test_a_person_signs_in_watches_and_signs_out_through_tls(proxied):
    link = proxied.run("login").stdout.strip()
    assert link.startswith(proxied.public)
    with httpx.Client(base_url=proxied.public, verify=proxied.tls, timeout=60) as browser:
        entered = follow(link, browser)
        assert all("Secure" in cookie for cookie in entered.headers.get_list("Set-Cookie"))
        assert "max-age" in browser.get("/turns/").headers["Strict-Transport-Security"]
        url, cookie = f"wss{proxied.public[5:]}/ws/live/", {"Cookie": f"sessionid={browser.cookies['sessionid']}"}
        options = {"ssl": proxied.tls, "origin": proxied.public, "proxy": None, "open_timeout": 60}
        with connect(url, additional_headers=cookie, **options) as page:
            assert hears(page, proxied)
        form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        assert browser.post("/sign-out/", data=form, headers={"Origin": "https://elsewhere.example"}).status_code == 403
        assert browser.post("/sign-out/", data=form, headers={"Origin": proxied.public}).status_code == 302
        assert browser.get(f"/engram/{proxied.key}/search?q=aubergine").status_code < 500
    log = wait_for(lambda: "/engram" in (text := proxied.access_log.read_text()) and text)
    assert not any(private in log for private in (link.split("/")[-2], proxied.key, "aubergine"))


def test_sign_in_is_throttled_by_the_address_that_the_proxy_saw(proxied):
    def attempt(address, claimed):
        transport = httpx.HTTPTransport(verify=proxied.tls, local_address=address)
        with httpx.Client(base_url=proxied.public, transport=transport, timeout=60) as browser:
            token = browser.get("/sign-in/").cookies["csrftoken"]
            form = {"csrfmiddlewaretoken": token, "username": "ana", "password": "wrong"}
            headers = {"Origin": proxied.public, "X-Forwarded-For": claimed}
            return browser.post("/sign-in/", data=form, headers=headers).status_code

    assert 429 in (attempt("127.0.0.2", f"127.0.1.{n}") for n in range(12))
    assert attempt("127.0.0.3", "127.0.0.2") == 200
