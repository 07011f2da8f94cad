"""The commands and the page, on a real server."""

import json
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.console import COMMAND, Console, chat, wait_for
from tests.importers import products, samples
from tests.importers.samples import jsonl, line


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    console = Console(tmp_path_factory.mktemp("imports") / "data")
    console.temporary = tmp_path_factory.mktemp("temporary")
    console.env["TMPDIR"] = str(console.temporary)
    with console:
        yield console


def many(count, agent):
    """Large enough for the page to hand them to a worker, while embedding them is little work."""
    key = f"agent:{agent}:explicit:s"
    return jsonl(
        *(line(f"Word{n}", agent=agent, session_key=f"{key}{n % 50}", id=n, pad="." * 1000) for n in range(count))
    )


def test_an_import_beside_busy_clients_loses_nothing_and_is_exported_privately(console, tmp_path):
    source, copy = tmp_path / "many.jsonl", tmp_path / "copy.jsonl"
    source.write_text(many(2500, "bulk") + "{broken\n")
    command = [COMMAND, "import", source, "--no-embed"]
    importing = subprocess.Popen(command, env=console.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def client(name):
        told = [console.api.turn("Hello", chat(name, agent="bulk"))]
        while importing.poll() is None and len(told) < 100:
            told.append(console.api.turn("Hello", chat(name, agent="bulk")))
        return len(told)

    with ThreadPoolExecutor() as pool:
        told = sum(pool.map(client, ["tom", "eve"]))
    out, errors = importing.communicate()
    assert "Imported 2,500 messages" in out and "many.jsonl, line 2501" in errors and importing.returncode == 1
    console.settle()
    assert console.api.search("word2499", chat(agent="bulk"))[0]["external_id"] == "2499"
    console.run("export", "--agent", "bulk", "-o", copy)
    assert sum("text" in json.loads(each) for each in copy.read_text().splitlines()) == 2500 + told
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600


def test_an_export_does_not_replace_the_store(console):
    secret = console.folder / "secret"
    before = secret.read_bytes()
    assert "part of the store" in console.run("export", "-o", secret, check=False).stderr
    assert secret.read_bytes() == before


def test_an_import_succeeds_without_the_embedding_model(tmp_path):
    (tmp_path / "one").write_text(jsonl(line("Hello")))
    console = Console(tmp_path / "data", EMBEDDING_MODEL="nobody/nothing")
    console.env["HF_HUB_OFFLINE"] = "1"
    assert "embedding model is unavailable" in console.run("import", tmp_path / "one").stdout


def test_an_upload_is_previewed_mended_imported_and_downloaded(console, page):
    def uploaded():
        return [path.name for path in console.temporary.glob("memoryconsole-upload-*/files/*")]

    page.goto("/import/")
    files = {"MEMORY.md": samples.MEMORY, "many.jsonl": many(600, "paged")}
    page.set_input_files("[type=file]", [{"name": n, "mimeType": "", "buffer": t.encode()} for n, t in files.items()])
    page.get_by_label("Agent", exact=True).fill("paged")
    page.get_by_role("button", name="Upload and preview").click()
    expect(page.get_by_text("notes name no chat")).to_contain_text("“Share notes”")
    assert console.api.search("word7", chat(agent="paged")) == [] and len(uploaded()) == 2

    page.get_by_label("Share notes").check()
    page.get_by_role("button", name="Preview again").click()
    expect(page.get_by_text("Ship on Tuesdays only.")).to_be_visible()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("heading", name="Imported")).to_be_visible()
    assert wait_for(lambda: console.api.search("heroku", chat(agent="paged"))) and uploaded() == []

    page.goto("/import/")
    page.get_by_label("Agent to export").select_option("paged")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_text().count('"kind":"observation"') == 603


def test_a_mistake_keeps_the_chosen_zip_and_no_click_reload_or_back_imports_it_twice(console, page):
    page.goto("/import/")
    packed = products.zipped(**{"conversations.json": products.chatgpt()})
    page.set_input_files("[type=file]", [{"name": "chatgpt.zip", "mimeType": "", "buffer": packed}])
    page.get_by_label("Agent", exact=True).fill("zipped")
    page.get_by_label("Person").fill("Ana")
    page.get_by_role("button", name="Upload and preview").click()
    expect(page.get_by_role("alert")).to_contain_text("such as telegram:777")
    page.get_by_label("Person").fill("telegram:ana")
    page.get_by_role("button", name="Upload and preview").dblclick()
    expect(page.get_by_text("ChatGPT export")).to_be_visible()
    page.get_by_role("button", name="Import", exact=True).dblclick()
    expect(page.get_by_role("heading", name="Imported")).to_be_visible()
    page.reload()
    page.go_back()
    page.goto("/import/")
    expect(page.get_by_text("has a preview waiting")).to_have_count(0)
    assert console.run("export", "--agent", "zipped").stdout.count(products.ASKED) == 1
