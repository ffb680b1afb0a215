// Refreshes the parts of the page that are marked data-live, and says so when it cannot.
"use strict";

let everyMs = 1000 * Number(document.currentScript.dataset.everyS);
const settleMs = 1000; // longer than it takes to see a button and press it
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

// What a node is, as against what it shows. A form is what it would send.
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const sends = node.matches("form") ? [...node.querySelectorAll("[type=hidden], button")] : [];
  const named = ["id", "href", "action"].map((name) => node.getAttribute(name));
  return JSON.stringify([node.nodeName, ...named, ...sends.map((field) => field.value)]);
}

// A finger that is already on its way must not press a button that has only just come.
function settle(node) {
  for (const form of [node, ...(node.querySelectorAll?.("form") ?? [])]) {
    if (form.nodeName !== "FORM") continue;
    form.inert = true;
    setTimeout(() => (form.inert = false), settleMs);
  }
}

// Changes only what differs, so that focus, a selection and a screen reader keep their place.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) return void (old.nodeValue = fresh.nodeValue);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !["inert", "tabindex"].includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = new Map();
  for (const child of old.childNodes) {
    const key = identity(child);
    (spare.get(key) ?? spare.set(key, []).get(key)).push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(identity(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) gone.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) update(kept, child);
    else settle(child);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

// A page has hidden marks of what its notices, and its parts that are not live, rest on.
function differs(page, mark) {
  return page.getElementById(mark)?.textContent !== document.getElementById(mark)?.textContent;
}

function updateAll(page) {
  const focused = document.activeElement;
  const home = focused.closest("[data-live]");
  if (differs(page, "noticed")) {
    for (const notice of document.querySelectorAll("main > .notice")) notice.remove();
  }
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
  }
  // A row that has moved has lost the focus. A button that has gone leaves it on no other.
  if (home && document.activeElement !== focused) {
    if (!focused.isConnected) home.tabIndex = -1;
    (focused.isConnected ? focused : home).focus({ preventScroll: true });
  }
  document.title = page.title;
  everyMs = 1000 * Number(page.querySelector("[data-every-s]").dataset.everyS);
}

async function refresh() {
  try {
    const response = await fetch(location.href, {
      headers: { "X-Refresh": "1" },
      signal: AbortSignal.timeout(patienceMs),
    });
    // Logged out, or erased: what is on the screen must go.
    if (response.redirected && new URL(response.url).pathname === "/login") {
      const login = new URL(response.url);
      login.searchParams.set("lapsed", "1");
      return location.replace(login);
    }
    // The page for errors shows no alerts, and so is no place to leave a screen for staff.
    if (response.status === 404 && document.getElementById("calls")) return location.replace("/");
    if (response.redirected) return location.replace(response.url);
    if (response.status === 404) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (differs(page, "drawn-from")) return location.reload();
    // A button that is replaced between press and release would lose its click.
    if (!pressing) {
      updateAll(page);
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
  if (!document.hidden && !lost.textContent && Date.now() - refreshedAt > everyMs + patienceMs) {
    showLost("this page has not been refreshed");
  }
}

addEventListener("pointerdown", () => (pressing = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (pressing = false));
// Going back must not show a page as it was, or to someone who may no longer see it.
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("visibilitychange", checkAge);
setInterval(checkAge, 1000);
setTimeout(refresh, everyMs);
