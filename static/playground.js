// The playground's page. htmx carries the messages; this chooses the turn to inspect and looks after the composer.
(() => {
  const HTMX_RETRIES = [1006, 1011, 1012, 1013]; // The close codes after which htmx reconnects by itself.
  const byId = (id) => document.getElementById(id);
  const [playground, setup, composer, scroller, sheet] = ["playground", "setup", "composer", "scroller", "sheet"].map(byId);
  const field = composer.elements.text;
  const exchanges = () => [...document.querySelectorAll(".exchange")];
  let selected, newest;
  const unanswered = []; // What was sent and has not shown up yet. It goes back into the composer if it never does.
  let following = true; // Whether the chat keeps to its end.

  function showSelected() {
    for (const each of exchanges()) {
      each.classList.toggle("selected", each === selected);
      each.querySelector(".outcome").ariaPressed = each === selected;
    }
    for (const panel of byId("panels").children) panel.hidden = panel.id !== `panel-${selected?.dataset.keyOf}`;
  }

  async function select(exchange) {
    if (exchange !== selected) byId("side").scrollTop = 0;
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
    history.replaceState(null, "", `?${new URLSearchParams([...new FormData(setup)].filter(([, value]) => value))}`);
    const { chat_id, person, type } = setup.elements;
    if (chat_id) chat_id.placeholder = ["direct", "explicit"].includes(type.value) ? person.value.trim().toLowerCase() : "team";
  }

  function giveBack(texts) {
    field.value = [...texts, field.value].filter(Boolean).join("\n");
  }

  setup.addEventListener("submit", (event) => event.preventDefault());
  playground.addEventListener("change", ({ target }) => {
    if (target.name === "agent") location.search = new URLSearchParams({ agent: target.value });
    else if (target.form === setup) keepSetupInUrl();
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
    } else if (clicked("[data-again]")) {
      field.value = clicked(".said").querySelector(".asked .bubble").textContent;
      composer.requestSubmit();
    } else if (clicked(".exchange") && !clicked("a")) {
      if (clicked(".outcome")) playground.classList.add("inspecting");
      select(clicked(".exchange"));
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

  composer.addEventListener("htmx:wsConfigSend", ({ target, detail }) => {
    if (target.matches(".stop")) {
      detail.messageBody = JSON.stringify({ action: "stop" }); // Without the controls, which may be half edited.
      giveBack(unanswered.splice(0));
    } else {
      unanswered.push(field.value);
      field.value = "";
      keepSetupInUrl();
    }
  });
  playground.addEventListener("htmx:wsAfterMessage", ({ detail }) => {
    if (exchanges().at(-1) !== newest) {
      arrive();
      if (!newest.dataset.keyOf.startsWith("scene-")) unanswered.shift();
      byId("fresh").hidden = true;
    } else if (detail.message.startsWith('<p id="notice"')) {
      giveBack(unanswered.splice(-1));
    }
    showSelected();
    if (following && selected) scroller.scrollTop = scroller.scrollHeight;
  });
  playground.addEventListener("htmx:wsOpen", async () => {
    byId("offline").hidden = true;
    if (!document.querySelector(".pending")) return;
    // The line dropped in the middle of a turn, so read back how it ended.
    byId("panels").replaceChildren();
    await htmx.ajax("GET", location.href, { target: "#transcript", select: "#transcript", swap: "outerHTML" });
    arrive();
  });
  playground.addEventListener("htmx:wsClose", async ({ detail }) => {
    if (byId("offline").hidden) giveBack(unanswered.splice(0)); // Later messages wait in htmx's queue.
    byId("offline").hidden = false;
    // A refused handshake looks like any other drop, so ask the page whether we are still signed in.
    const page = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
    if (page?.type === "opaqueredirect" || detail.event.code >= 4000) location.reload();
    else if (!HTMX_RETRIES.includes(detail.event.code)) setTimeout(detail.socketWrapper.reconnect, 1000);
  });
  htmx.config.wsReconnectDelay = (tries) => Math.min(300 * 2 ** tries, 5000);

  arrive();
  if (matchMedia("(hover: hover)").matches) field.focus();
})();
