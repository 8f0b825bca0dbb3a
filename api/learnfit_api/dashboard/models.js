// Choosing models from the catalogue, and editing their definitions.

import * as api from "./api.js";
import { button, card, changed, fill, h, select } from "./dom.js";
import { asYaml, editor } from "./editor.js";
import { choices } from "./jobs.js";

const learns = (definition) => /\blearn\s*\(/.test(definition.trial ?? "");

/** A form's `models`, or with `single` its `model`. A `host` has no rule, since its rule is searched for. */
export async function modelsPart(given, { single, host, discovery }) {
  const catalogue = await api.once("v1/models");
  const found = host ? [] : await choices("discover", discovery);
  const rules = [
    ...catalogue.rules.map(({ name }) => name),
    ...found.map(([id, text]) => [`job/${id}`, `discovered in ${text}`]),
  ];
  const list = h("div");
  let entries = [];
  let touched = given !== undefined;

  function add(model) {
    const leave = () => {
      entries = entries.filter((other) => other !== made);
      made.node.remove();
      changed(list);
    };
    const made = entry(model, catalogue, host ? [] : rules, !single && button("Remove", leave, "link"));
    entries.push(made);
    list.append(made.node);
  }
  function set(models) {
    entries = [];
    fill(list);
    models.slice(0, single ? 1 : undefined).forEach(add);
  }
  function addAnother() {
    const model = entries.at(-1)?.base() ?? "bandit";
    const used = entries.map((each) => each.written());
    add(catalogue.rules.map(({ name }) => `${model}:${name}`).find((name) => !used.includes(name)) ?? model);
    changed(list);
  }
  const usual = (name) => {
    const has = (wanted) => catalogue.models.find((model) => model.name === wanted);
    if (host) return [has(`${name}_trace`) ? `${name}_trace` : name];
    // A comparison that leaves out perseveration is misled by it.
    return learns(has(name))
      ? [`${name}:rw`, `${name}:qqw`, `${name}_trace:rw`].filter((each) => has(each.split(":")[0]))
      : [name];
  };
  set(given ?? usual(host ? "rating" : "bandit"));
  list.oninput = () => (touched = true);

  const taskOf = (definition) => catalogue.tasks.find(({ name }) => name === definition?.task);
  return {
    node: card(single ? "Model" : "Models", list, !single && button("Add a model", addAnother)),
    first: () => entries[0],
    columns: () =>
      Object.keys({ ...taskOf(entries[0]?.definition())?.columns, ...entries[0]?.definition().columns }),
    /** Until the user has chosen, offer the models of the task whose columns the data have most of. */
    suit(columns) {
      const present = columns.map((name) => name.toLowerCase());
      const fit = (task) => {
        const needed = Object.entries(task.columns ?? {}).filter(([, column]) => !column.optional);
        const met = needed.filter(([name, { aliases = [] }]) =>
          [name, ...aliases].some((each) => present.includes(each)),
        );
        return met.length - (needed.length - met.length) * 1.5;
      };
      const tasks = catalogue.tasks.toSorted((a, b) => fit(b) - fit(a) || a.name.length - b.name.length);
      const model = tasks.flatMap((task) =>
        catalogue.models
          .filter((each) => each.task === task.name)
          .toSorted((a, b) => a.name.length - b.name.length),
      )[0];
      if (!touched) set(usual(model.name));
    },
    async read() {
      const each = await Promise.all(entries.map((one) => one.read()));
      const models = each.map(({ value }) => value);
      if (!models.length) return { lacking: "Add a model." };
      return each.find(({ lacking }) => lacking) ?? { spec: single ? { model: models[0] } : { models } };
    },
    show({ problem }) {
      const [, index = 0, path] = problem?.place?.match(/^model(?:s\.(\d+))?(?:\.|$)(.*)/) ?? [];
      return path === undefined ? undefined : entries[index]?.blame(problem, path);
    },
  };
}

/** One model: a catalogue's, an edited definition, or any other model object of an earlier spec. */
function entry(given, catalogue, rules, removal) {
  const discovered =
    given.rule?.job && given.name === `${given.model}:discovered` && Object.keys(given).length === 3;
  const [name, ...named] = discovered
    ? [given.model, `job/${given.rule.job}`]
    : typeof given === "string" && !given.includes("+")
      ? given.split(":")
      : [];
  const model = select(
    "Model",
    catalogue.models.map((each) => each.name),
    name,
  );
  const rule = select("Learning rule", rules, named[0]);
  const [about, below] = [h("small"), h("div")];
  const edit = button("Edit equations", startEditing, "link");
  const whole = !name || named.length > 1;
  let text = whole && editor("Model", asYaml(typeof given === "string" ? { model: given } : given));
  let edited = {};

  const listed = (name) => catalogue.models.find((each) => each.name === name);
  const definition = () =>
    !text
      ? listed(model.value)
      : whole
        ? (edited.definition ?? listed(String(edited.model).split(/[:+]/)[0]) ?? {})
        : edited;
  const hasRule = () => !whole && rules.length > 0 && learns(definition());
  const ruleChosen = () => (hasRule() ? catalogue.rules.find((each) => each.name === rule.value) : undefined);
  const written = () => (hasRule() ? `${model.value}:${rule.value}` : model.value);
  function describe() {
    rule.hidden = !hasRule();
    model.hidden = edit.hidden = Boolean(text);
    fill(about, !text && definition().about, ruleChosen() && h("code", `ΔQ = ${ruleChosen().update}`));
  }
  async function startEditing() {
    const source = await api.text(`v1/models/${model.value}`);
    edited = definition();
    text = editor("Definition", source.replace(/^name: /m, "name: my_").trimEnd());
    fill(below, text.node);
    changed(below);
  }
  if (whole) fill(below, text.node);
  else if (!named.length) rule.value = definition().rules?.learn?.default ?? "rw";
  describe();

  return {
    node: h("div.model", { oninput: describe }, h("div.actions", model, rule, about, edit, removal), below),
    definition,
    written,
    base: () => (whole ? undefined : model.value),
    /** The names of its parameters and of its rule's. */
    parameters() {
      const { prefix = "", names = {} } = definition().rules?.learn ?? {};
      const ofRule = Object.keys(ruleChosen()?.parameters ?? {}).map((each) => names[each] ?? prefix + each);
      return [...ofRule, ...Object.keys(definition().parameters ?? {})];
    },
    async read() {
      const parsed = text ? await text.read() : {};
      if (parsed.lacking) return parsed;
      edited = parsed.value;
      describe();
      if (whole) return parsed;
      const job = hasRule() && rule.value.startsWith("job/") && rule.value.slice(4);
      if (text) return { value: { definition: edited, rule: job ? { job } : ruleChosen()?.name } };
      return {
        value: job ? { model: model.value, name: `${model.value}:discovered`, rule: { job } } : written(),
      };
    },
    blame: (problem, path) => text && text.blame(problem, whole ? path : path.replace(/^definition\.?/, "")),
  };
}
