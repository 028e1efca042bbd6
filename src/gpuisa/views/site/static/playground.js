// Shows the answer as one types. The server makes the whole page, so forms and links work without this too.
"use strict";

const byId = (id, page = document) => page.getElementById(id);
let latest = 0;

// `typedIn` is the box that must keep its text.
async function load(query, typedIn) {
  const number = ++latest;
  const response = await fetch(query);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (number !== latest) return;
  if (!response.ok) {
    byId("result").textContent = page.body.textContent;
    return;
  }
  const focused = document.activeElement.id;
  for (const id of ["text", "hex"]) if (id !== typedIn) byId(id).value = byId(id, page).value;
  byId("result").replaceWith(byId("result", page));
  if (focused.startsWith("bit")) byId(focused)?.focus();
  history.replaceState(null, "", query);
}

const queryFor = (id) => "?" + new URLSearchParams({ target: byId("target").value, [id]: byId(id).value });

for (const id of ["text", "hex"]) {
  byId(id).addEventListener("input", () => load(queryFor(id), id));
  byId(id).form.addEventListener("submit", (event) => event.preventDefault());
}
byId("target").addEventListener("change", () => (location.search = queryFor(byId("text").value ? "text" : "hex")));
document.addEventListener("click", (event) => {
  if (event.target.matches(".row a") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    load(event.target.search);
  }
});
