// The forms for exams, enrolment and moving a visit.
"use strict";

const holdMs = 1000;
const panelMs = 30000;

// The monitor makes a repeat harmless. This shows that the first tap was taken.
for (const form of document.querySelectorAll("form[data-once]")) {
  form.addEventListener("submit", () => form.setAttribute("aria-busy", "true"));
}

for (const field of document.querySelectorAll("[data-names]")) {
  const input = field.querySelector("input");
  const hint = field.querySelector("[role=status]");
  const list = field.querySelector(".suggestions");

  function choice(name) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: name });
    button.addEventListener("click", () => {
      input.value = name;
      input.focus();
      suggest();
    });
    return button;
  }

  async function suggest() {
    const typed = input.value;
    const found = await fetch(`${field.dataset.names}?${new URLSearchParams({ typed })}`)
      .then((response) => response.json())
      .catch(() => ({ hint: "", names: [] }));
    if (typed !== input.value) return;
    hint.textContent = found.hint;
    list.replaceChildren(...found.names.filter((name) => name !== typed).map(choice));
  }

  input.addEventListener("input", suggest);
}

// A patient's stray tap must open nothing. A keyboard or a screen reader needs no hold.
for (const panel of document.querySelectorAll("details.clinician")) {
  const handle = panel.querySelector("summary");
  let holding, closing;

  function closeLater() {
    clearTimeout(closing);
    closing = setTimeout(() => (panel.open = false), panelMs);
  }

  handle.addEventListener("click", (event) => event.detail && event.preventDefault());
  handle.addEventListener("contextmenu", (event) => event.preventDefault());
  handle.addEventListener("pointerdown", () => {
    clearTimeout(holding);
    if (panel.open) panel.open = false;
    else holding = setTimeout(() => (panel.open = true), holdMs);
  });
  for (const end of ["pointerup", "pointerleave", "pointercancel"]) {
    handle.addEventListener(end, () => clearTimeout(holding));
  }
  panel.addEventListener("toggle", closeLater);
  panel.addEventListener("input", closeLater);
}
