// Building and updating the document. The server joins this folder's scripts into one module, and this comes first.

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const number = (n) => n.toLocaleString("en", n < 1e6 ? {} : { notation: "compact", maximumFractionDigits: 1 });
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// A time of day, with its date unless that is today.
function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { dateStyle: "medium" };
  return date.toLocaleString("en-GB", { ...day, timeStyle: "medium" });
}

const nodes = (children) =>
  children.flat(Infinity).filter(Boolean).map((child) => (child instanceof Node ? child : new Text(child)));

// The only way that data enters the document: a string becomes a text node.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...nodes(children));
  return node;
}

function having(attributes, node) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function sized(node, property, value) {
  node.style[property] = value;
  return node;
}

// A keyed node stays the same node when others come and go around it.
const keyed = (key, node) => having({ "data-key": key }, node);
// `action` names an entry of ACTIONS, which is called with `value`.
const button = (action, value, ...children) => having({ "data-action": action, value }, el("button", children));
const copyButton = (text, what, label = "Copy") => having({ "aria-label": `Copy ${what}` }, button("copy", text, label));
const filterLink = (filters, ...children) =>
  having({ href: `?${new URLSearchParams(filters)}`, "data-action": "follow" }, el("a", children));

// Changes only what differs, so that the focus and selected text survive while the figures move on.
const draw = (id, ...children) => patchChildren(byId(id), nodes(children));

function patchChildren(parent, wanted) {
  const old = new Map(identified([...parent.childNodes]));
  const next = identified(wanted).map(([identity, node]) => (old.has(identity) ? patch(old.get(identity), node) : node));
  const kept = new Set(next);
  for (const node of old.values()) if (!kept.has(node)) node.remove();
  // Moving a node drops the focus and the selection in it, so the others move around such a one.
  const anchor = next.find((node) => node.parentNode === parent && isInUse(node));
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place || node === anchor) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);

// Without a key, a node is known by its tag and by how many of that tag come before it.
function identified(children) {
  const seen = new Map();
  return children.map((node) => {
    const kind = `${node.nodeName} ${node.dataset?.key}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return [`${kind} ${seen.get(kind)}`, node];
  });
}

function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old instanceof Text) return Object.assign(old, { data: wanted.data });
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    // The page's policy forbids setting a style as an attribute.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patchChildren(old, [...wanted.childNodes]);
  return old;
}

// A page that is opened by a pod's address is no secure context, and has only the older way to copy.
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  document.oncopy = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  const copied = document.execCommand("copy");
  document.oncopy = null;
  return copied;
}
