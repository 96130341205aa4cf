// Building elements. Strings only ever become text nodes, so agents' text cannot become markup.

export const STATUSES = ["kept", "running", "discarded", "rejected", "failed", "interrupted", "pruned"];

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(2).filter((child) => child || child === 0);

function build(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

export const html = (tag, properties = {}, ...children) => build(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

/** Replace an element's contents if they differ, keeping the keyboard's place by `data-key`. */
export function fill(target, ...children) {
  const fresh = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const old = target.childNodes;
  if (fresh.length === old.length && fresh.every((child, at) => child.isEqualNode(old[at]))) return;
  const key = target.contains(document.activeElement) && document.activeElement.dataset.key;
  target.replaceChildren(...fresh);
  if (key) target.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export const pill = (tone, text = tone) => html("span", { class: `pill ${tone}` }, text);
export const hint = (...text) => html("div", { class: "hint" }, ...text);
export const empty = (...text) => html("div", { class: "empty" }, ...text);

export const table = (headings, rows) =>
  html(
    "table",
    {},
    html("tr", {}, headings.map((heading) => html("th", {}, heading))),
    rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)))),
  );

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

export function figure(value, digits = 5) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(digits - 2);
  return size >= 1000 ? GROUPED.format(value) : String(Number(value.toPrecision(digits)));
}

export const quantity = (value, unit, digits) => figure(value, digits) + (unit && value != null ? ` ${unit}` : "");

export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

export const dot = (node, properties) =>
  svg("circle", { "data-open": node.id, ...properties, class: `${node.status} ${properties.class ?? ""}` });

let toastTimer;

export function toast(text) {
  const element = byId("toast");
  element.textContent = text;
  element.togglePopover(false); // Shown anew, it lies above an open drawer.
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), 2500 + 40 * text.length);
}
