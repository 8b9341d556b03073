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
  // In a notebook's frame the page has no address, and a link would lead to the notebook's.
  const hasAddress = location.protocol !== "about:";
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

  // Scrolls only if the move's dice and verdict are not all in sight.
  function reveal() {
    const { top, bottom } = moves[current].querySelector(".spoken").getBoundingClientRect();
    const floor = document.querySelector(".stepper").getBoundingClientRect().top;
    if (top < 0 || bottom > floor) moves[current].scrollIntoView();
  }

  // A step changes the address, and only a link adds to the history.
  function go(index, isRevealed = true) {
    if (!moves[index]) return;
    show(index);
    const move = moves[index];
    document.getElementById("spoken").textContent = move.querySelector(".spoken").innerText;
    if (hasAddress) history.replaceState("seen", "", `#${move.id}`);
    if (isRevealed) reveal();
  }

  // After Back, Forward or a reload, the browser itself scrolls to where the reader was.
  function followAddress() {
    const index = indexOf(location.hash);
    if (moves[index]) go(index, history.state !== "seen");
    else show(0);
  }

  for (const button of buttons) {
    button.addEventListener("click", () => go(destinations[button.dataset.go]()));
  }
  for (const link of hasAddress ? [] : all('a[href^="#move-"]')) {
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
      const isClick = event.type === "click"; // scrolling would spoil a drag
      if (isClick || index !== current) go(index, isClick);
    };
    chart.addEventListener("click", pick);
    chart.addEventListener("pointermove", (event) => event.buttons && pick(event));
  }

  let touch = null;
  const viewer = document.querySelector(".viewer");
  viewer.addEventListener("touchstart", ({ touches, target }) => {
    // A finger that moves a wide table or a zoomed page sideways is not swiping.
    const wide = target.closest(".cards, .wide");
    const pans = visualViewport.scale > 1 || (wide && wide.scrollWidth > wide.clientWidth);
    touch = touches.length === 1 && !pans ? touches[0] : null;
  });
  viewer.addEventListener("touchend", (event) => {
    if (!touch) return;
    const [{ clientX, clientY }] = event.changedTouches;
    const [across, down] = [clientX - touch.clientX, clientY - touch.clientY];
    const isSwipe = Math.abs(across) > Math.max(SWIPE_PIXELS, 2 * Math.abs(down));
    if (isSwipe) go(current - Math.sign(across));
  });

  addEventListener("hashchange", followAddress);
  for (const part of all(".stepper, .keys")) part.hidden = false;
  followAddress();
})();
