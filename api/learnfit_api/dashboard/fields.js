// Controls made from the server's own schema, so that new methods, tasks and settings appear by themselves.

import { capitalised, fill, h, labelled, select } from "./dom.js";

/** A schema's branches, with references followed and without null. */
function branches(schema, schemas) {
  if (schema.$ref) return branches(schemas[schema.$ref.split("/").at(-1)], schemas);
  const union = schema.anyOf ?? schema.oneOf;
  return union ? union.flatMap((each) => branches(each, schemas)) : schema.type === "null" ? [] : [schema];
}

/** What the text means as JSON, or else the text. */
export function typed(text) {
  try {
    return JSON.parse(text.replace(/(^|[\s,[-])\./g, "$10."));
  } catch {
    return text;
  }
}

/** "0.3, 0.7", "[[0.3, 0.7], [0.2, 0.8]]" or "Q, max(Q, r)" as a list. */
export function listFrom(text) {
  const list = typed(`[${text}]`);
  if (Array.isArray(list)) return list.length === 1 && Array.isArray(list[0]) ? list[0] : list;
  return text
    .split(/,(?![^(]*\))/)
    .map((item) => item.trim())
    .filter(Boolean);
}

/** {node, value()}; the value is undefined while the server's default holds. */
export function field(name, schema, schemas, given, title = capitalised(name)) {
  const [{ type, enum: options, items }] = branches(schema, schemas);
  const help = schema.description?.replaceAll("`", "").replaceAll("\n", " ");
  const stated = (value) => (given === undefined && value === (schema.default ?? false) ? undefined : value);
  if (type === "boolean") {
    const box = h("input", { type: "checkbox", checked: given ?? schema.default });
    const node = h("label.field", h("span", box, title), h("small", help));
    return { node, value: () => stated(box.checked) };
  }
  if (options) {
    const choice = select(
      title,
      schema.default == null ? ["", ...options] : options,
      given ?? schema.default ?? "",
    );
    return { node: labelled(title, choice, help), value: () => stated(choice.value || undefined) };
  }
  const spelled = (value) =>
    value == null
      ? ""
      : items?.type === "string"
        ? value.join(", ")
        : typeof value === "string"
          ? value
          : JSON.stringify(value).replace(/^\[(?!\[)(.*)\]$/, "$1");
  const input = h("input", { value: spelled(given), placeholder: spelled(schema.default), ariaLabel: title });
  function value() {
    const text = input.value.trim();
    if (!text) return undefined;
    if (type !== "array") return type === "string" ? text : typed(text);
    return items?.type === "string" ? listFrom(text).map(String) : listFrom(text);
  }
  return { node: labelled(title, input, help), value };
}

export const valuesOf = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, each]) => [name, each.value()]));
export const grid = (fields) =>
  h(
    "div.fields",
    fields.map(({ node }) => node),
  );

/** A task and its settings. It follows the model's own task until the user picks another. */
export function taskField(schema, schemas, given) {
  const tasks = new Map(
    branches(schema, schemas)
      .filter((each) => each.properties)
      .map((each) => [each.properties.name.default, each]),
  );
  const choice = select("Task", [...tasks.keys()], given?.name);
  const [first, rest] = [h("div.fields"), h("div")];
  let [fields, followed] = [{}];
  let picked = Boolean(given);

  function show(values = {}) {
    const { properties, description } = tasks.get(choice.value);
    const names = Object.keys(properties).filter((name) => name !== "name");
    fields = Object.fromEntries(
      names.map((name) => [name, field(name, properties[name], schemas, values[name])]),
    );
    const all = Object.values(fields);
    fill(
      first,
      labelled("Task", choice, description),
      all.slice(0, 2).map(({ node }) => node),
    );
    fill(
      rest,
      all.length > 2 && h("details", h("summary", "More of the task's settings"), grid(all.slice(2))),
    );
  }
  choice.oninput = () => {
    picked = true;
    show();
  };
  show(given);
  return {
    node: h("div", first, rest),
    follow(task) {
      const moved = followed !== undefined && followed !== task;
      followed = task;
      if ((moved || !picked) && tasks.has(task) && choice.value !== task) {
        choice.value = task;
        show();
      }
    },
    value: () => ({ name: choice.value, ...valuesOf(fields) }),
  };
}
