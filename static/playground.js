// The playground's page. htmx carries the messages; this chooses the turn to inspect and looks after the composer.
(() => {
  const HTMX_RETRIES = [1006, 1011, 1012, 1013]; // The close codes after which htmx reconnects by itself.
  const byId = (id) => document.getElementById(id);
  const [playground, setup, composer, scroller, sheet, picture] = ["playground", "setup", "composer", "scroller", "sheet", "picture"].map(byId);
  const field = composer.elements.text;
  const exchanges = () => [...document.querySelectorAll(".exchange")];
  let selected, newest, played;
  const unanswered = []; // What was sent and has not shown up yet. It goes back into the composer if it never does.
  let following = true; // Whether the chat keeps to its end.
  let pictured, pictureUrl, pictureTimer;

  // Lines that were not there before light up. The server says whether more may be learned in a moment.
  async function showPicture(url = pictureUrl, tries = 60) {
    clearTimeout(pictureTimer);
    pictureUrl = url;
    const response = await fetch(url, { redirect: "manual" }).catch(() => null);
    const html = response?.ok && (await response.text());
    if (!html || url !== pictureUrl) return;
    const fresh = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
    if (fresh.textContent !== picture.textContent) {
      const samePerson = fresh.querySelector("h2").textContent === picture.querySelector("h2")?.textContent;
      const before = [...picture.querySelectorAll("li")].map((line) => line.textContent);
      for (const line of fresh.querySelectorAll("li:has(a)")) line.classList.toggle("new", samePerson && !before.includes(line.textContent));
      picture.replaceChildren(fresh);
    }
    clearTimeout(pictureTimer);
    if ("learning" in fresh.dataset && tries) pictureTimer = setTimeout(showPicture, 500, url, tries - 1);
  }

  // Exchanges that were under way when the line dropped, or the page was left, end on the server a moment later.
  async function readBack(keys, tries = 8) {
    const ended = (key) => byId(`said-${key}`)?.matches(":not(.cut-off)");
    if (keys.every(ended) || !tries) return;
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    for (const key of keys) {
      const [old, fresh] = [document, page].map((each) => each.getElementById(`said-${key}`)?.parentElement);
      if (!fresh) continue;
      old ? old.replaceWith(fresh) : byId("transcript").append(fresh);
      byId(`panel-${key}`)?.remove();
      htmx.process(fresh);
      arrive();
    }
    setTimeout(readBack, 500, keys, tries - 1);
  }

  const keysOf = (selector) => [...document.querySelectorAll(selector)].map((said) => said.parentElement.dataset.keyOf);
  const controls = () => new URLSearchParams([...new FormData(setup)].filter(([, value]) => value));

  function showSelected() {
    for (const each of exchanges()) {
      each.classList.toggle("selected", each === selected);
      each.querySelector(".outcome").ariaPressed = each === selected;
    }
    for (const panel of byId("panels").children) panel.hidden = panel.id !== `panel-${selected?.dataset.keyOf}`;
  }

  async function select(exchange) {
    if (exchange !== selected) byId("turn-side").scrollTop = 0;
    selected = exchange;
    const url = exchange?.querySelector("[data-panel]")?.dataset.panel;
    if (url && !byId(`panel-${exchange.dataset.keyOf}`)) await htmx.ajax("GET", url, { source: exchange, target: "#panels", swap: "beforeend" });
    showSelected();
  }

  // A divider is drawn only where the session changes, and says whether it is one that has not been seen.
  function markSessions() {
    const seen = new Set();
    for (const each of exchanges()) {
      each.classList.toggle("continued", each.previousElementSibling?.dataset.session === each.dataset.session);
      each.classList.toggle("resumed", seen.has(each.dataset.session));
      seen.add(each.dataset.session);
    }
  }

  function arrive() {
    markSessions();
    select((newest = exchanges().at(-1)));
    if (selected) scroller.scrollTop = scroller.scrollHeight;
  }

  function keepSetupInUrl() {
    history.replaceState(null, "", `?${controls()}`);
    const { chat_id, person, type } = setup.elements;
    if (chat_id) chat_id.placeholder = ["direct", "explicit"].includes(type.value) ? person.value.trim().toLowerCase() : "team";
  }

  function giveBack(texts) {
    field.value = [...texts, field.value].filter(Boolean).join("\n");
  }

  setup.addEventListener("submit", (event) => event.preventDefault());
  playground.addEventListener("change", ({ target }) => {
    if (target.name === "agent") location.search = new URLSearchParams({ agent: target.value });
    else if (target.form === setup) {
      keepSetupInUrl();
      showPicture(`${picture.dataset.url}?${controls()}`);
    }
  });
  scroller.addEventListener("scroll", () => (following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80));
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (field.value.trim()) composer.requestSubmit();
  });

  document.addEventListener("click", async (event) => {
    const clicked = (selector) => event.target.closest(selector);
    if (clicked("[data-memory]")) {
      event.preventDefault();
      await htmx.ajax("GET", clicked("[data-memory]").href, sheet);
      sheet.showModal();
    } else if (clicked("[data-new-session]")) {
      setup.elements.session.value = crypto.getRandomValues(new Uint32Array(1))[0].toString(16);
      keepSetupInUrl();
      byId("fresh").hidden = false;
      scroller.scrollTop = scroller.scrollHeight;
      field.focus();
    } else if (clicked(".exchange") && !clicked("a, [data-again]")) {
      if (clicked(".outcome")) playground.classList.add("inspecting");
      select(clicked(".exchange"));
      showPicture(selected.dataset.picture);
    } else if (clicked("#back")) {
      playground.classList.remove("inspecting");
    } else if (event.target === sheet) {
      sheet.close();
    }
  });
  // A memory that is gone has a page of its own, which says so.
  sheet.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.xhr.status === 404) Object.assign(detail, { shouldSwap: true, isError: false });
  });

  playground.addEventListener("htmx:wsConfigSend", ({ target, detail }) => {
    if (target.matches(".stop")) {
      detail.messageBody = JSON.stringify({ action: "stop" }); // Without the controls, which may be half edited.
    } else if (target.dataset.again) {
      detail.messageBody = target.dataset.again;
    } else if (target === composer) {
      unanswered.push(field.value);
      field.value = "";
      keepSetupInUrl();
    } else {
      detail.messageBody = JSON.stringify({ action: "scene", scene: target.dataset.scene, compare: setup.elements.compare.checked });
      played = target.dataset.scene;
    }
  });
  playground.addEventListener("htmx:wsAfterMessage", ({ detail }) => {
    const last = exchanges().at(-1);
    if (last !== newest) {
      // A message that is sent again takes the place of its first attempt.
      const key = last.dataset.keyOf;
      const first = exchanges().find((each) => each !== last && each.dataset.keyOf === key);
      first?.remove();
      [...document.querySelectorAll(`#panel-${key}`)].slice(0, -1).forEach((panel) => panel.remove());
      if (!first && !key.startsWith("scene-")) unanswered.shift();
      arrive();
      byId("fresh").hidden = true;
      // The scene that is playing moves to the middle of its row, which brings the next ones into view.
      if (key.startsWith("scene-")) document.querySelector(`.scene-chips [data-scene="${played}"]`)?.scrollIntoView({ block: "nearest", inline: "center" });
    } else if (detail.message.startsWith('<p id="notice"')) {
      giveBack(unanswered.splice(0, 1));
    }
    if (newest !== pictured && newest.querySelector("[data-panel]")) showPicture((pictured = newest).dataset.picture);
    showSelected();
    if (following && selected) scroller.scrollTop = scroller.scrollHeight;
  });
  playground.addEventListener("htmx:wsOpen", () => {
    byId("offline").hidden = true;
    readBack([...new Set([...keysOf(".cut-off").slice(-5), ...(sessionStorage.underWay?.match(/[\w-]+/g) ?? [])])]);
    sessionStorage.removeItem("underWay");
  });
  addEventListener("pagehide", () => (sessionStorage.underWay = keysOf(".pending")));
  playground.addEventListener("htmx:wsClose", async ({ detail }) => {
    if (byId("offline").hidden) giveBack(unanswered.splice(0)); // Later messages wait in htmx's queue.
    byId("offline").hidden = false;
    for (const said of document.querySelectorAll(".pending")) said.classList.replace("pending", "cut-off");
    // A refused handshake looks like any other drop, so ask the page whether we are still signed in.
    const page = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
    if (page?.type === "opaqueredirect" || detail.event.code >= 4000) location.reload();
    else if (!HTMX_RETRIES.includes(detail.event.code)) setTimeout(detail.socketWrapper.reconnect, 1000);
  });
  htmx.config.wsReconnectDelay = (tries) => Math.min(300 * 2 ** tries, 5000);

  arrive();
  pictured = newest;
  showPicture(`${picture.dataset.url}?${controls()}`);
  if (matchMedia("(hover: hover)").matches) field.focus();
})();
