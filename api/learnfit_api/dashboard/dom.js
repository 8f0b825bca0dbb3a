// Building pages. Text only ever becomes a text node, so nothing that a user wrote can be markup.

/** `h("a.button", {href}, "text", child)`. Children that are false or missing are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  return fill(node, ...rest);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** A button that is disabled while its action runs. */
export function button(text, action, style = "plain") {
  const node = h(`button.${style}`, { type: "button" }, text);
  node.onclick = async () => {
    node.disabled = true;
    try {
      await action();
    } finally {
      node.disabled = false;
    }
  };
  return node;
}

/** Each option is a text, or [value, text]. */
export function select(name, options, value) {
  const node = h("select", { ariaLabel: name }, options.map(option));
  if (value !== undefined) node.value = value;
  return node;
}

export function option(given) {
  const [value, text] = Array.isArray(given) ? given : [given, given];
  return h("option", { value }, text);
}

export const labelled = (name, control, help) =>
  h("label.field", h("span", name), control, help && h("small", help));
export const card = (title, ...content) => h("section.card", title && h("h2", title), ...content);
export const heading = (title, about, ...actions) =>
  h("header", h("div", h("h1", title), h("p.quiet", about)), h("div.actions", actions));
export const warning = ({ message }) => h("p.warning", message);

export function table(columns, rows) {
  const numeric = columns.map((_, i) => rows.some((row) => typeof row[i] === "number"));
  const line = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, i) => h(numeric[i] ? `${tag}.number` : tag, written(cell))),
    );
  return h(
    "div.scrolls",
    h(
      "table",
      h("thead", line("th", columns)),
      h(
        "tbody",
        rows.map((row) => line("td", row)),
      ),
    ),
  );
}

function written(cell) {
  if (typeof cell === "boolean" || Number.isInteger(cell)) return String(cell);
  if (typeof cell !== "number") return cell;
  const size = Math.abs(cell);
  return size < 1e-3 ? cell.toExponential(1) : cell.toFixed(size < 100 ? 3 : 1);
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Tell the enclosing form that something in `node` has changed. */
export const changed = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));
