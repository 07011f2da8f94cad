// Small behaviours that every page shares, switched on by data attributes.
const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.cookie = `zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; max-age=31536000; samesite=lax`;

function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.hidden = false;
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (box.hidden = true), 4000);
}

document.addEventListener("click", (event) => {
  const clicked = (selector) => event.target.closest(selector);
  if (event.detail > 1 && clicked("form[method=post] button:not([type=button])")) {
    event.preventDefault(); // The second half of a double click, which may even land on the next page's button.
  } else if (clicked("[data-theme-toggle]")) {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
  } else if (clicked("[data-toggle]")) {
    const button = clicked("[data-toggle]");
    button.ariaExpanded = document.getElementById(button.dataset.toggle).classList.toggle("open");
  } else if (clicked("[data-copy]")) {
    const text = document.getElementById(clicked("[data-copy]").dataset.copy).textContent;
    navigator.clipboard.writeText(text).then(() => toast("Copied"));
  } else if (clicked("tr[data-href]") && !clicked("a, button, input, label") && !String(getSelection())) {
    location.assign(clicked("tr[data-href]").dataset.href);
  } else if (!clicked("#sidebar")) {
    document.getElementById("sidebar")?.classList.remove("open");
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-check-all]")) {
    for (const box of target.form.querySelectorAll(`[name="${target.dataset.checkAll}"]`)) box.checked = target.checked;
  } else if (target.closest("[data-autosubmit]")) {
    target.form.requestSubmit();
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy) return event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) {
    event.preventDefault();
    if ("autosubmit" in form.dataset) form.reset();
  } else if (form.getAttribute("method") === "post" && !event.defaultPrevented) {
    // A double click would drop the first answer, which may show a key. A download leaves the page open, hence the timer.
    form.ariaBusy = true;
    setTimeout(() => (form.ariaBusy = null), 3000);
  }
});
// The same for htmx, which would send the second click once the first is answered.
document.addEventListener("htmx:confirm", (event) => {
  if (event.detail.triggeringEvent?.type === "submit" && event.detail.verb === "post" && event.target.matches(".htmx-request")) event.preventDefault();
});

document.addEventListener("DOMContentLoaded", () => {
  // On a phone, the field that was refused may be far down the page.
  document.querySelector('[aria-invalid="true"]')?.focus();
  // A key or link comes as the answer to a form. This makes Back and Reload ask for the page, not send the form again.
  if (document.getElementById("secret")) history.replaceState(null, "");
});

// data-key="j" makes that key focus a field, or press a link or button.
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.metaKey || event.ctrlKey || event.altKey || event.target.closest("input, textarea, select")) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.matches("input:not([type=radio]), textarea") ? target.focus() : target.click();
});

const FAILURES = {
  403: "That is not allowed. Reload the page, in case you were signed out.",
  404: "That is no longer there. Reload the page.",
  413: "That is too large to send.",
  503: "The server cannot do that now. Try again in a moment.",
};
document.addEventListener("htmx:configRequest", ({ detail }) => (detail.headers.Accept = "text/html"));
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const cause = new DOMParser().parseFromString(xhr.responseText, "text/html").getElementById("cause");
  toast(cause?.textContent ?? FAILURES[xhr.status] ?? `That did not work (error ${xhr.status}).`);
});
document.addEventListener("htmx:sendError", () => toast("The server cannot be reached."));
