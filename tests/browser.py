from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


class Browser:
    """Headless Chromium with one page, which gathers the errors in its console."""

    def __init__(self, executable, base_url):
        self.executable, self.base_url, self.errors = executable, base_url, []

    def __enter__(self):
        self.playwright = sync_playwright().start()
        self.chromium = self.playwright.chromium.launch(executable_path=self.executable)
        context = self.chromium.new_context(base_url=self.base_url, viewport={"width": 1440, "height": 900})
        context.set_default_timeout(PATIENCE_MS)
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        return self

    def __exit__(self, *problem):
        self.chromium.close()
        self.playwright.stop()
