// Keeps the inbox up to date without disturbing the person who reads it. An ask that
// is open is never drawn again, so it keeps its typed text and its focus. New asks
// go at the end, so that they move no button.
const pollEvery = 2000, timeout = 15000; // in milliseconds, as are all times here
const outcomeStays = 4000;                // before a closed ask leaves the page
const reactionTime = 1000;                // that a person needs to notice that asks have moved

const asks = document.getElementById("asks"), trouble = document.getElementById("trouble");
const closedAt = new WeakMap();
let movedAt = -Infinity;

// A click that was under way when the asks moved was meant for another button.
asks.addEventListener("click", event => {
  const byPointer = event.detail > 0;
  if (byPointer && event.target.matches("button") && performance.now() - movedAt < reactionTime) {
    event.preventDefault();
  }
});

// copyParts gives each part of an element the content that it has in a later version.
function copyParts(from, to) {
  for (const source of from.querySelectorAll("[data-part]")) {
    const part = to.querySelector(`[data-part="${source.dataset.part}"]`);
    if (!part || part.innerHTML === source.innerHTML) continue;
    const hadFocus = part.contains(document.activeElement);
    part.replaceChildren(...source.childNodes);
    if (hadFocus) {
      part.tabIndex = -1;
      part.focus({preventScroll: true});
    }
  }
}

// inUse reports whether removing an ask would take away typed text or the focus, or
// move something that the pointer rests on. A scrolled page moves as it gets shorter.
function inUse(ask) {
  const typed = [...ask.querySelectorAll("input")].some(field => field.value !== field.defaultValue);
  const pointed = ask.matches(":hover, :has(~ :hover)") || scrollY > 0 && asks.matches(":hover");
  return typed || pointed || ask.matches(":focus-within");
}

function update(page) {
  const now = performance.now();
  for (const ask of [...asks.children]) {
    const latest = page.querySelector(`[data-of="${ask.id}"]`);
    if (latest) copyParts(latest, ask);
    if (latest?.dataset.state === "pending") continue;
    if (!closedAt.has(ask)) closedAt.set(ask, now);
    if (now - closedAt.get(ask) >= outcomeStays && !inUse(ask)) {
      ask.remove();
      movedAt = now;
    }
  }
  asks.append(...page.getElementById("asks").children);
  copyParts(page.querySelector(".top"), document.querySelector(".top"));
  copyParts(page.getElementById("end"), document.getElementById("end"));
  document.title = page.title;

  // The person may have signed in again, in another tab.
  const who = page.querySelector(".who");
  document.querySelector(".who span").replaceWith(who.querySelector("span"));
  for (const field of document.getElementsByName("csrf")) field.value = who.elements.csrf.value;
}

// refresh returns what kept it from bringing the page up to date, or "".
async function refresh() {
  const address = new URL(location);
  for (const ask of asks.children) address.searchParams.append("shown", ask.id);
  try {
    const response = await fetch(address, {signal: AbortSignal.timeout(timeout)});
    if (response.status === 401) {
      return "Your sign-in has ended, so this list may be out of date. Sign in again in another tab, or load this page again.";
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A proxy's own page says nothing about the asks, whatever its status.
    if (response.ok && page.getElementById("asks")) {
      update(page);
      return "";
    }
  } catch {
    // There was no answer.
  }
  return "Guardian or its store cannot be reached, so this list may be out of date. This page keeps trying.";
}

// A browser slows the timers of a hidden tab, so coming back to it ends the wait.
let wake;
document.addEventListener("visibilitychange", () => wake?.());
(async () => {
  for (;;) {
    await new Promise(resolve => setTimeout(wake = resolve, pollEvery));
    const text = await refresh();
    if (trouble.textContent !== text) trouble.textContent = text;
  }
})();
