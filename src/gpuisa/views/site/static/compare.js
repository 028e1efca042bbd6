// Two targets side by side. The address ends in #FROM,TO.
"use strict";

const selects = [...document.querySelectorAll("#pair select")];
const indexes = new Map();

// Each target's index.js calls this with {mnemonic: [summary, traits]}.
function registerTarget(target, entries) {
  indexes.set(target, new Map(Object.entries(entries)));
  draw();
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function section(title, target, rows) {
  const links = rows.map(([name, text]) =>
    Object.assign(element("a", element("code", name), element("span", text)), { href: `${target}/${name}.html` }),
  );
  return [element("h2", `${title}: ${rows.length}`), Object.assign(element("div", ...links), { className: "index" })];
}

function draw() {
  const [from, to] = selects.map((select) => select.value);
  const [older, newer] = [indexes.get(from), indexes.get(to)];
  if (!older || !newer) return;
  const only = (own, other) => [...own].filter(([name]) => !other.has(name)).map(([name, [summary]]) => [name, summary]);
  const lacking = (sign, own, other) => own.filter((trait) => !other.includes(trait)).map((trait) => sign + trait);
  const changed = [...newer]
    .filter(([name]) => older.has(name))
    .map(([name, [, traits]]) => {
      const before = older.get(name)[1];
      return [name, [...lacking("+ ", traits, before), ...lacking("− ", before, traits)].join("; ")];
    })
    .filter(([, text]) => text);
  document.getElementById("differences").replaceChildren(
    ...section(`Only on ${to}`, to, only(newer, older)),
    ...section(`Only on ${from}`, from, only(older, newer)),
    ...section("On both, but changed", to, changed),
  );
}

function follow() {
  const known = [...selects[0].options].map((option) => option.value);
  const named = location.hash.slice(1).split(",").filter((name) => known.includes(name));
  // One target alone is compared with the one before it.
  const to = named.at(-1) ?? known[1] ?? known[0];
  const from = named.length > 1 ? named[0] : known[Math.max(known.indexOf(to) - 1, 0)];
  [selects[0].value, selects[1].value] = [from, to];
  for (const target of new Set([from, to])) {
    if (!indexes.has(target)) document.head.append(Object.assign(element("script"), { src: `${target}/index.js` }));
  }
  draw();
}

for (const select of selects) {
  select.addEventListener("change", () => (location.hash = selects.map((each) => each.value).join(",")));
}
addEventListener("hashchange", follow);
follow();
