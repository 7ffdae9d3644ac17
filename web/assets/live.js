// Keeps the page up to date: fetches it again, and changes what differs, so that focus, selection and scrolling stay.

const pause = 2000;
const patience = 15000;

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const pulse = /** @type {HTMLElement} */ (document.getElementById("pulse"));
const contact = /** @type {HTMLElement} */ (document.getElementById("contact"));
let heard = new Date();

/**
 * Makes a node of the page like one that was fetched. What the reader has typed or unfolded stays.
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (shown instanceof HTMLFormElement || shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const spare = [...shown.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const at = spare.findIndex((old) => kind(old) === kind(child));
    return { child, old: at < 0 ? null : spare.splice(at, 1)[0] };
  });
  for (const old of spare) old.remove();
  let next = shown.firstChild;
  for (const { child, old } of pairs) {
    // Moving an element takes the focus from it, so the text between elements gives way.
    while (old instanceof Element && next instanceof Text) next = next.nextSibling;
    if (old && old === next) next = old.nextSibling;
    else shown.insertBefore(old ?? child, next);
    if (old) morph(old, child);
  }
}

/**
 * Nodes of one kind can be made alike.
 * @param {Node} node
 * @returns {string}
 */
function kind(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * Says whether the page is live, or why not.
 * @param {string} trouble
 */
function report(trouble) {
  const since = heard.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  const text = trouble && `${trouble} The page is as it was at ${since}, and will catch up by itself.`;
  if (contact.textContent !== text) contact.textContent = text;
  pulse.hidden = false;
  pulse.textContent = trouble ? "No contact" : "Live";
  document.body.classList.toggle("stale", trouble !== "");
}

/** @returns {Promise<string>} why the page could not be brought up to date, if it could not */
async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(patience) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("main");
    if (!response.ok || !fresh) return `Lost contact. ${page.querySelector("h1")?.textContent ?? response.statusText}.`;
    morph(main, fresh);
    heard = new Date();
    return "";
  } catch {
    return `Lost contact with ${contact.dataset.node}; any other node serves this page too.`;
  }
}

/** Waits for the next turn. A page that nobody can see costs the cluster nothing. */
async function rest() {
  await new Promise((wake) => setTimeout(wake, pause));
  while (document.hidden) {
    await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  }
}

// A cookie has taken the secret's place, so keep it out of bookmarks and screenshots.
const address = new URL(location.href);
if (address.searchParams.has("key")) {
  address.searchParams.delete("key");
  history.replaceState(null, "", address);
}

document.querySelector("form")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
  }
});

for (let trouble = ""; ; trouble = await refresh()) {
  report(trouble);
  await rest();
}
