// Refreshes the parts of the page that are marked data-live, and says so when it cannot.
"use strict";

const everyMs = 1000 * Number(document.currentScript.dataset.everyS);
const patienceMs = 12000;
const lost = document.getElementById("lost");
let refreshedAt = Date.now();
let pressing = false;

function showLost(cause) {
  const since = new Date(refreshedAt).toLocaleString();
  const text = `Not current: ${cause}. What is shown is from ${since}.`;
  if (lost.textContent !== text) lost.textContent = text;
  if (!document.title.startsWith("Not current")) document.title = `Not current · ${document.title}`;
  document.body.classList.add("lost");
}

const identity = (control) => [control.getAttribute("href"), control.value, control.name].join();

function replace(part, fresh) {
  if (!fresh || fresh.innerHTML === part.innerHTML) return;
  const focused = part.contains(document.activeElement) && identity(document.activeElement);
  part.replaceChildren(...fresh.childNodes);
  const controls = focused ? [...part.querySelectorAll("a, button")] : [];
  controls.find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  try {
    const response = await fetch(location.href, {
      headers: { "X-Refresh": "1" },
      signal: AbortSignal.timeout(patienceMs),
    });
    // Logged out, or erased: what is on the screen must go.
    if (response.redirected || response.status === 404) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A button that is replaced between press and release would lose its click.
    if (!pressing) {
      for (const part of document.querySelectorAll("[data-live]")) {
        replace(part, page.getElementById(part.id));
      }
      document.title = page.title;
      refreshedAt = Date.now();
      lost.textContent = "";
      document.body.classList.remove("lost");
    }
    pressing = false;
  } catch {
    showLost("this page has lost contact with the monitor");
  }
  setTimeout(refresh, lost.textContent ? Math.min(everyMs, 3000) : everyMs);
}

// A tablet that has slept shows its old page before any request can fail.
function checkAge() {
  if (!lost.textContent && Date.now() - refreshedAt > everyMs + patienceMs) {
    showLost("this page has not been refreshed");
  }
}

addEventListener("pointerdown", () => (pressing = true));
addEventListener("pointerup", () => (pressing = false));
document.addEventListener("visibilitychange", checkAge);
setInterval(checkAge, 1000);
setTimeout(refresh, everyMs);
