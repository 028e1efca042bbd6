// The theme, search, and lighting up fields. Every page reads well without this.
"use strict";

function remembered(theme) {
  try {
    if (theme) localStorage.setItem("theme", theme);
    return localStorage.getItem("theme");
  } catch {
    return theme; // storage may be switched off
  }
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = remembered(isDark ? "light" : "dark");
}

// A field, its row in the table and its operands light up together, whichever is pointed at.
function lightUp(event) {
  const variant = event.target.closest?.(".variant");
  const pointed = event.target.closest?.("[data-field], [data-slot]");
  if (!variant || !pointed) return;
  const slotsOf = (row) => row.dataset.slots.split(" ");
  const rows = [...variant.querySelectorAll("tr[data-field]")].filter((row) =>
    "field" in pointed.dataset ? row.dataset.field === pointed.dataset.field : slotsOf(row).includes(pointed.dataset.slot),
  );
  const fields = rows.map((row) => row.dataset.field);
  const slots = rows.flatMap(slotsOf);
  document.querySelectorAll(".lit").forEach((each) => each.classList.remove("lit"));
  for (const each of variant.querySelectorAll("[data-field], [data-slot]")) {
    if (fields.includes(each.dataset.field) || slots.includes(each.dataset.slot)) each.classList.add("lit");
  }
  variant.querySelector(".pointed").textContent = rows.map(describe).join(" · ");
}

function describe(row) {
  const [name, bits, meaning, values] = [...row.cells].map((cell) => cell.textContent.trim());
  return `${name}, ${/\D/.test(bits) ? "bits" : "bit"} ${bits}: ${values || meaning}`;
}

function setUpSearch(form) {
  const [input, found, results, browse] = ["search", "found", "results", "browse"].map((id) => document.getElementById(id));
  const entries = [...browse.querySelectorAll(".index a")].map((link) => ({
    link,
    name: link.firstChild.textContent.toLowerCase(),
    text: `${link.firstChild.textContent} ${link.lastChild.textContent}`.toLowerCase(),
  }));
  function search() {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rank = ({ name }) => [name === words[0], name.startsWith(words[0]), name.includes(words[0]), true].indexOf(true);
    const hits = words.length ? entries.filter(({ text }) => words.every((word) => text.includes(word))) : [];
    results.replaceChildren(...hits.sort((a, b) => rank(a) - rank(b)).map(({ link }) => link.cloneNode(true)));
    found.textContent = words.length ? `${hits.length} found` : "";
    browse.hidden = words.length > 0;
  }
  input.value = new URLSearchParams(location.search).get("q") ?? input.value;
  input.addEventListener("input", search);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    results.firstChild?.click();
  });
  search();
}

if (remembered()) document.documentElement.dataset.theme = remembered();
document.addEventListener("mouseover", lightUp);
document.addEventListener("focusin", lightUp);
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
document.addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  const form = document.getElementById("filter");
  if (form) setUpSearch(form);
});
