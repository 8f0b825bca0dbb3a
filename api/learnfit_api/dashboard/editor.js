// A box for YAML, with line numbers, that shows a mistake at its line.

import * as api from "./api.js";
import { fill, h } from "./dom.js";

export function editor(name, text, placeholder = "") {
  const box = h("textarea", { value: text, ariaLabel: name, placeholder, spellcheck: false, wrap: "off" });
  const [gutter, message] = [h("div.gutter", { ariaHidden: true }), h("div")];
  let parsed = { text: "", lines: {}, value: null };

  function mark(line, detail) {
    box.rows = Math.max(3, (box.value || placeholder).split("\n").length);
    fill(
      gutter,
      Array.from({ length: box.rows }, (_, i) => h(i + 1 === line ? "div.wrong" : "div", i + 1)),
    );
    fill(message, detail && h("p.mistake", line ? `Line ${line}: ${detail}` : detail));
    return detail && { lacking: `${name}${line ? `, line ${line}` : ""}: ${detail}`, wrong: true };
  }
  box.oninput = () => mark();
  mark();

  return {
    node: h("div", h("div.editor", gutter, box), message),
    /** Either {value}, or {lacking} to say why there is none. */
    async read() {
      const text = box.value;
      const now = (parsed =
        text === parsed.text ? parsed : { text, ...(await api.post("v1/yaml", { text: `${text}\n` })) });
      if (now.problem) return mark(now.problem.line, now.problem.detail);
      if (now.value !== null && now.value.constructor !== Object)
        return mark(1, "Write fields, each as `name: value`.");
      mark();
      return { value: now.value ?? {} };
    },
    has: (path) => Object.hasOwn(parsed.lines, path),
    /** Show `problem`, whose place within this text is the dotted `path`. */
    blame(problem, path) {
      const detail = problem.detail.replace(`${problem.place}: `, "").replace(/^line \d+, /, "");
      const steps = path.split(".");
      // An unknown field is reported at the object that holds it.
      steps.push(...(detail.match(/^Unknown field '(.*?)'/)?.slice(1) ?? []));
      const places = steps.map((_, i) =>
        steps
          .slice(0, i + 1)
          .filter(Boolean)
          .join("."),
      );
      const nearest = places.findLast((place) => place && this.has(place));
      return mark(
        nearest && parsed.lines[nearest] + (nearest === path ? (problem.line ?? 1) - 1 : 0),
        detail,
      );
    },
  };
}

const isObject = (value) => value?.constructor === Object;
const PLAIN_WORD = /^(?!(yes|no|on|off|true|false|null)$)[a-z_]\w*$/i;

function word(value) {
  if (Array.isArray(value)) return `[${value.map(word).join(", ")}]`;
  // YAML takes 1e-7 for text, and 1.0e-7 for a number.
  if (typeof value === "number") return String(value).replace(/^(-?\d+)e/, "$1.0e");
  return typeof value === "string" && PLAIN_WORD.test(value) ? value : JSON.stringify(value);
}

export function asYaml(fields, indent = "") {
  const lines = Object.entries(fields).map(([name, value]) => {
    const start = `${indent}${word(name)}:`;
    if (isObject(value) && Object.keys(value).length) return `${start}\n${asYaml(value, `${indent}  `)}`;
    if (typeof value === "string" && /^\S.*\n/.test(value))
      return `${start} |\n${value.trimEnd().replace(/^/gm, `${indent}  `)}`;
    return `${start} ${word(value)}`;
  });
  return lines.join("\n");
}

/** `over` laid on `under`, field by field. What is undefined is left out. */
export function merged(under, over) {
  if (!isObject(over)) return over === undefined ? under : over;
  const base = isObject(under) ? under : {};
  const names = new Set([...Object.keys(base), ...Object.keys(over)]);
  return Object.fromEntries(
    [...names]
      .map((name) => [name, merged(base[name], over[name])])
      .filter(([, value]) => value !== undefined),
  );
}

/** The fields of `whole` that `part` lacks or has otherwise. */
export function beyond(whole, part) {
  const rest = Object.entries(whole).flatMap(([name, value]) => {
    if (!isObject(value) || !isObject(part[name]))
      return JSON.stringify(value) === JSON.stringify(part[name]) ? [] : [[name, value]];
    const inner = beyond(value, part[name]);
    return Object.keys(inner).length ? [[name, inner]] : [];
  });
  return Object.fromEntries(rest);
}
