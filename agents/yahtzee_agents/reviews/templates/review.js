// Shows one move of a review at a time. Every figure and sentence is already in the page.
"use strict";
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const moves = all(".move");
  const buttons = all("[data-go]");
  const SWIPE_PIXELS = 50;
  const KEYS = {
    ArrowLeft: "previous",
    ArrowRight: "next",
    Home: "first",
    End: "last",
    n: "next-mistake",
    p: "previous-mistake",
  };
  let current = 0;

  // Each gives the index of a move, which may be that of none.
  const isMistake = (move) => "mistake" in move.dataset;
  const destinations = {
    first: () => 0,
    last: () => moves.length - 1,
    previous: () => current - 1,
    next: () => current + 1,
    "next-mistake": () => moves.findIndex((move, i) => i > current && isMistake(move)),
    "previous-mistake": () => moves.findLastIndex((move, i) => i < current && isMistake(move)),
  };
  const indexOf = (hash) => moves.findIndex((move) => `#${move.id}` === hash);

  function show(index) {
    current = index;
    moves.forEach((move, i) => (move.hidden = i !== index));
    const x = `${(100 * (index + 1)) / moves.length}%`;
    for (const cursor of all(".cursor")) {
      cursor.setAttribute("x1", x);
      cursor.setAttribute("x2", x);
    }
    for (const part of all(".scores [data-seat]")) {
      part.classList.toggle("waiting", part.dataset.seat !== moves[index].dataset.mover);
    }
    for (const link of all(".costliest a")) {
      link.setAttribute("aria-current", indexOf(link.hash) === index);
    }
    // A button that is truly disabled would drop the keyboard's focus.
    for (const button of buttons) {
      button.setAttribute("aria-disabled", !moves[destinations[button.dataset.go]()]);
    }
    document.getElementById("place").textContent = index + 1;
  }

  // In a narrow window, the move may be above or below what is on the screen.
  function reveal() {
    const { top } = moves[current].getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) moves[current].scrollIntoView();
  }

  function go(index, isRevealed = true) {
    if (!moves[index]) return;
    show(index);
    const move = moves[index];
    document.getElementById("spoken").textContent = move.querySelector(".spoken").innerText;
    // In a notebook, the page has no address of its own.
    if (location.protocol !== "about:") history.replaceState(null, "", `#${move.id}`);
    if (isRevealed) reveal();
  }

  for (const button of buttons) {
    button.addEventListener("click", () => go(destinations[button.dataset.go]()));
  }
  for (const link of all('a[href^="#move-"]')) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      go(indexOf(link.hash));
    });
  }
  addEventListener("keydown", (event) => {
    const destination = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
    if (!destination || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go(destinations[destination]());
  });

  for (const chart of all(".chart")) {
    const pick = (event) => {
      const { left, width } = chart.querySelector(".grid").getBoundingClientRect();
      const number = Math.round(((event.clientX - left) / width) * moves.length);
      const index = Math.min(Math.max(number, 1), moves.length) - 1;
      if (index !== current) go(index, false);
    };
    chart.addEventListener("click", pick);
    chart.addEventListener("pointermove", (event) => event.buttons && pick(event));
  }

  let touch = null;
  const viewer = document.querySelector(".viewer");
  viewer.addEventListener("touchstart", ({ touches, target }) => {
    // A finger that moves a wide card or a zoomed page sideways is not swiping.
    const cards = target.closest(".cards");
    const pans = visualViewport.scale > 1 || (cards && cards.scrollWidth > cards.clientWidth);
    touch = touches.length === 1 && !pans ? touches[0] : null;
  });
  viewer.addEventListener("touchend", (event) => {
    if (!touch) return;
    const [{ clientX, clientY }] = event.changedTouches;
    const [across, down] = [clientX - touch.clientX, clientY - touch.clientY];
    const isSwipe = Math.abs(across) > Math.max(SWIPE_PIXELS, 2 * Math.abs(down));
    if (isSwipe) go(current - Math.sign(across));
  });

  addEventListener("hashchange", () => go(indexOf(location.hash)));
  for (const part of all(".stepper, .keys")) part.hidden = false;
  show(0);
  go(indexOf(location.hash));
})();
