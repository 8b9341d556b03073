// Posts the form, and swaps in the parts of the answer that changed. It knows no rule of the game.
"use strict";
(() => {
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const DOUBLE_TAP_MS = 400;
  const TAP_PIXELS = 20;
  const PATIENCE_MS = 400;
  const form = one("form");
  const sent = new Map(all("[data-part]").map((part) => [part.id, part.outerHTML]));
  const resting = new Set(); // the ids of the buttons that were just pressed
  let queue = Promise.resolve();
  let lastTap = null; // the last click on a button, while another could make it a double tap
  let stepTimer, progressTimer, tapTimer;

  function showProgress() {
    clearInterval(progressTimer);
    progressTimer = setInterval(async () => {
      one("#waiting").hidden = false;
      const { words } = await fetch("progress").then((answer) => answer.json(), () => ({}));
      const percent = words?.match(/(\d+)%/)?.[1];
      one("#waiting span").textContent = words || "Working…";
      if (percent) one("progress").value = percent;
      else one("progress").removeAttribute("value");
    }, PATIENCE_MS);
  }

  function hideProgress() {
    clearInterval(progressTimer);
    one("#waiting").hidden = true;
  }

  // Parts that are the same stay, so a hint keeps the dice ticked, and Pause can always be hit.
  function swap(page) {
    const focused = document.activeElement;
    const spoken = [];
    for (const part of page.querySelectorAll("[data-part]")) {
      if (sent.get(part.id) === part.outerHTML) continue;
      sent.set(part.id, part.outerHTML);
      document.getElementById(part.id).replaceWith(part);
      spoken.push(...[...part.querySelectorAll(".spoken")].map((line) => line.innerText));
    }
    one("#alert").textContent = page.getElementById("alert").textContent;
    one("#spoken").textContent = spoken.join(" ");
    markResting();
    if (!focused.isConnected || focused === document.body) {
      const same = focused.id !== "heading" && document.getElementById(focused.id);
      const next = [same, one("#go"), one("#heading")].find((node) => node && !node.disabled);
      next.focus({ preventScroll: true });
    }
    one("dialog:not([open])")?.showModal();
    scheduleStep();
  }

  async function exchange(body) {
    clearTimeout(stepTimer);
    showProgress();
    try {
      const answer = await fetch(location.pathname, body && { method: "POST", body });
      const text = await answer.text();
      if (answer.redirected) return location.assign(answer.url);
      const page = new DOMParser().parseFromString(text, "text/html");
      const isText = answer.headers.get("Content-Type").startsWith("text/plain");
      if (!answer.ok) sent.delete("settings"); // a setting that was refused goes back
      if (!isText && page.querySelector(".game")) swap(page);
      else one("#alert").textContent = isText ? text : "That failed. The terminal may say why.";
    } catch {
      const command = one("#top")?.dataset.resume ?? "yahtzee play --browser";
      one("#alert").textContent = `The program has stopped. Go on with: ${command}`;
    } finally {
      hideProgress();
    }
  }

  // The form is read now, so a request carries the version of the game that was on show.
  function post(name, value) {
    const body = new URLSearchParams(new FormData(form));
    if (name) body.set(name, value);
    queue = queue.then(() => exchange(body));
  }

  function scheduleStep() {
    const delay = one("#turn")?.dataset.delay;
    clearTimeout(stepTimer);
    if (delay) stepTimer = setTimeout(() => post("do", "step"), 1000 * delay);
  }

  function markResting() {
    for (const button of all("button[id]")) button.ariaDisabled = resting.has(button.id) || null;
  }

  form.addEventListener("submit", (event) => {
    const { id, name, value } = event.submitter;
    event.preventDefault();
    // The answer comes before the second tap of a double tap, which would then be a new move.
    if (resting.has(id)) return;
    resting.add(id);
    markResting();
    setTimeout(() => resting.delete(id) && markResting(), DOUBLE_TAP_MS);
    post(name, value);
  });
  form.addEventListener("change", ({ target }) => target.closest("#settings") && post("do", "set"));

  function fill(slot, face) {
    if (!slot) return;
    slot.nextElementSibling.value = face;
    slot.querySelector("use").setAttribute("href", `#die-${face}`);
    slot.ariaLabel = face ? `Remove the ${face}` : "Empty die";
    slot.classList.toggle("filled", Boolean(face));
  }

  addEventListener("click", (event) => {
    const { target, clientX, clientY } = event;
    // The second tap of a double tap may land on another button, which has just appeared there.
    if (event.detail && target.closest("button[name], a")) {
      if (lastTap && Math.hypot(clientX - lastTap.clientX, clientY - lastTap.clientY) < TAP_PIXELS) {
        return event.preventDefault();
      }
      lastTap = event;
      clearTimeout(tapTimer);
      tapTimer = setTimeout(() => (lastTap = null), DOUBLE_TAP_MS);
    }
    if (target.closest("#alert") && getSelection().isCollapsed) target.textContent = "";
    if (target.closest("#cancel")) one("dialog").close();
    fill(target.closest("button.slot"), "");
    const face = target.closest(".pad button")?.value;
    if (face) fill(one("button.slot:not(.filled)"), face);
    if (face && !one("button.slot:not(.filled)")) one("#go").focus({ preventScroll: true });
    const staysHere = !(event.ctrlKey || event.metaKey || event.shiftKey);
    if (target.closest('a[href^="review"]') && staysHere) showProgress();
  });

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.altKey || event.ctrlKey || event.metaKey || !one(".game")) return;
    if (event.repeat && key === "Enter") return event.preventDefault();
    if (event.repeat || target.matches("select") || one("dialog[open]")) return;
    if (key === "Backspace") fill(all("button.slot.filled").at(-1), "");
    const isIdle = key === "Enter" && target.matches("body, h2");
    const shortcut = `[aria-keyshortcuts="${CSS.escape(key.toLowerCase())}"]`;
    const control = one(isIdle ? "#go" : shortcut);
    if (!control) return;
    event.preventDefault();
    control.click();
  });

  // Back can bring up a page that was frozen, and another tab may have moved meanwhile.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && one(".game")) queue = queue.then(() => exchange());
  });
  scheduleStep();
})();
