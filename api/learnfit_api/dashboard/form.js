// The form for a new job. Each part reads as a piece of the spec, which the server checks at every change.

import * as api from "./api.js";
import { dataPart } from "./data.js";
import { capitalised, card, counted, duration, fill, h, heading, labelled, select } from "./dom.js";
import { asYaml, beyond, editor, merged } from "./editor.js";
import { field, grid, listFrom, taskField, typed, valuesOf } from "./fields.js";
import { choices, KINDS, specOf } from "./jobs.js";
import { modelsPart } from "./models.js";

const SETTINGS = {
  simulate: ["seed"],
  fit: ["method", "latents", "seed"],
  recover: ["fit.method", "repeats", "seed"],
  discover: ["method", "terms", "seed"],
};
const TITLES = { latents: "Trial-by-trial values and traces" };
const EXAMPLES = {
  simulate: "draw_from: prior",
  fit: "cross_validation: {folds: 5}\ndata: {missing: {choice: [0]}}",
  recover: "target_power: 0.9\nparameters: {beta: 'uniform(1, 10)'}",
  discover: "data: {missing: {rating: [-1]}}",
};

/** The spec that a form opens with: a dataset's, a copy of a job's, or the step that follows that job. */
async function draft(kind, query) {
  const job = query.get("from");
  if (!job) return query.get("dataset") ? { data: { dataset: query.get("dataset") } } : {};
  const spec = await specOf(encodeURIComponent(job));
  if (spec.kind === kind)
    return typeof spec.task === "string" ? { ...spec, task: { name: spec.task } } : spec;
  if (spec.kind === "simulate") return { data: { job }, models: [spec.model] };
  if (spec.kind === "fit") {
    const { method, starts, evidence, group, mcmc } = spec;
    return merged(
      {},
      { from_fit: { job }, models: spec.models, fit: { method, starts, evidence, group, mcmc } },
    );
  }
  // A search may have given the model a choice trace or mechanisms, which the fit must have too.
  const { summary } = await api.get(`v1/jobs/${encodeURIComponent(job)}/result`);
  const given = typeof spec.model === "object" ? spec.model : { model: spec.model ?? "rating" };
  const [searched, ...mechanisms] = summary.model.split("+");
  const model = given.model?.split(/[:+]/)[0].replace(/^bandit$/, searched === "bandit_trace" ? searched : "$&");
  const host = merged(given, { model, ...(mechanisms.length > 0 && { mechanisms }) });
  const found = { ...host, name: `${host.model ?? "own"}:discovered`, rule: { job } };
  return {
    data: spec.data,
    models: [found, Object.keys(host).length > 1 || !model ? host : `${host.model}:rw`],
  };
}

function settingsPart(kind, schemas, given) {
  const fields = SETTINGS[kind].map((path) => {
    const [name, within] = path.split(".").reverse();
    const { properties } = schemas[within ? "FitOptions" : `${capitalised(kind)}Spec`];
    const made = field(
      name,
      properties[name],
      schemas,
      (within ? given[within] : given)?.[name],
      TITLES[name],
    );
    return {
      node: made.node,
      spec: () => (within ? { [within]: { [name]: made.value() } } : { [name]: made.value() }),
    };
  });
  return {
    node: card("Settings", grid(fields)),
    read: () => ({ spec: fields.map((each) => each.spec()).reduce(merged) }),
  };
}

/** A box for each of `names`, which keeps what was typed when the names change. */
function boxes(given, placeholder, spell, parse) {
  const [node, inputs] = [h("div.fields"), new Map()];
  let shown = [];
  return {
    node,
    show(names, title = (name) => name) {
      if (String(shown) === String((shown = names))) return;
      for (const name of names.filter((each) => !inputs.has(each))) {
        inputs.set(
          name,
          h("input", { placeholder, value: given?.[name] === undefined ? "" : spell(given[name]) }),
        );
      }
      fill(
        node,
        names.map((name) => labelled(title(name), inputs.get(name))),
      );
    },
    value() {
      const stated = shown.map((name) => [name, inputs.get(name).value.trim()]).filter(([, text]) => text);
      return stated.length
        ? Object.fromEntries(stated.map(([name, text]) => [name, parse(text)]))
        : undefined;
    },
  };
}

/** Who is simulated, and on what. */
async function agentsPart(kind, schemas, given, models) {
  const { properties } = schemas[`${capitalised(kind)}Spec`];
  const task = taskField(properties.task, schemas, given.task);
  const fields = {
    participants: field(
      "participants",
      { ...properties.participants, description: "" },
      schemas,
      given.participants,
    ),
  };
  const fits = kind === "recover" ? await choices("fit", given.from_fit?.job) : [];
  const sources = [
    ["", "Typical parameters, on a task"],
    ...fits.map(([id, text]) => [id, `The participants of the fit of ${text}`]),
  ];
  const source = select("Agents", sources, given.from_fit?.job ?? "");
  const parameters = boxes(given.parameters, "typical", String, (text) =>
    /^[-\d.e\s]+,/.test(text) ? listFrom(text) : typed(text),
  );
  const sweep = boxes(given.sweep, "as in 50, 100, 200", (list) => list.join(", "), listFrom);
  const extra =
    kind === "simulate"
      ? [
          h("h3", "Parameters"),
          h("p.quiet", "A number, or a distribution such as uniform(1, 10)."),
          parameters.node,
        ]
      : [
          h("h3", "Power curve"),
          h("p.quiet", "List several values to learn how large a study must be."),
          sweep.node,
        ];
  return {
    node: card(
      "Agents",
      fits.length > 0 && labelled("Take them from", source),
      task.node,
      grid(Object.values(fields)),
      extra,
    ),
    read() {
      task.follow(models.first()?.definition().task);
      // A design table or a table of estimates, which only the further options can hold, also replaces the task.
      task.node.hidden = Boolean(source.value || given.design || given.from_fit?.dataset);
      fields.participants.node.querySelector("input").placeholder = task.node.hidden
        ? "as many as there are"
        : "100";
      if (kind === "simulate") parameters.show(models.first().parameters());
      else
        sweep.show(
          task.node.hidden ? ["participants"] : ["trials", "participants"],
          (name) => `${capitalised(name)} to try`,
        );
      const from = source.value
        ? { from_fit: { job: source.value } }
        : task.node.hidden
          ? {}
          : { task: task.value() };
      return { spec: { ...from, ...valuesOf(fields), parameters: parameters.value(), sweep: sweep.value() } };
    },
  };
}

function furtherPart(kind, fields) {
  const text = editor("Further options", asYaml(fields), EXAMPLES[kind]);
  const about = h("p.quiet", "Any other field of the job's spec, in YAML. It overrides what is set above.");
  const node = h(
    "details.card",
    { open: Object.keys(fields).length > 0 },
    h("summary", "Further options"),
    about,
    text.node,
  );
  return {
    node,
    async read() {
      const { value, ...trouble } = await text.read();
      return { spec: value, ...trouble };
    },
    show({ problem }) {
      const place = problem?.place ?? "";
      const field = problem?.detail.match(/Unknown field '(.*?)'/)?.[1];
      return (
        problem &&
        (field || place) &&
        text.has([place, field].filter(Boolean).join(".")) &&
        text.blame(problem, place)
      );
    },
  };
}

/** The whole spec, or why there is none yet. In order, since a part may depend on those before it. */
async function readAll(kind, parts) {
  let [spec, trouble] = [{ kind }, null];
  for (const part of parts) {
    const piece = await part.read();
    if (piece.lacking && !trouble?.wrong) trouble = piece;
    spec = merged(spec, piece.spec);
  }
  return { spec, trouble };
}

export async function formPage({ name: kind, query }) {
  if (!Object.hasOwn(KINDS, kind)) throw new api.Problem(404, "There is no such page.");
  const [
    given,
    {
      components: { schemas },
    },
  ] = await Promise.all([draft(kind, query), api.once("openapi.json")]);
  const single = kind === "simulate" || kind === "discover";
  const earlier = given.models ?? (given.model && [given.model]);
  const discovery = earlier?.find((model) => model.rule?.job)?.rule.job;
  const models = await modelsPart(earlier, { single, host: kind === "discover", discovery });
  const data = (kind === "fit" || kind === "discover") && (await dataPart(given.data, models.suit));
  const parts = data ? [data, models] : [models, await agentsPart(kind, schemas, given, models)];
  parts.push(settingsPart(kind, schemas, given));
  // Whatever the controls cannot hold of an earlier spec is kept as text.
  const { model, models: _, ...others } = given;
  parts.push(furtherPart(kind, beyond(others, (await readAll(kind, parts)).spec)));

  const [status, run] = [h("p", { role: "status" }), h("button.primary", "Run")];
  const say = (text, wrong) => (fill(status, text).className = wrong ? "wrong" : "quiet");
  let [latest, timer] = [0];

  /** The spec, if nothing is wrong with it. */
  async function check() {
    const turn = ++latest;
    const { spec, trouble } = await readAll(kind, parts);
    if (data) data.expect(models.columns());
    const checked = trouble ? {} : await api.post("v1/jobs/check", spec);
    if (turn === latest) {
      const placed = parts.map((part) => part.show?.(checked)).find(Boolean);
      if (trouble) say(trouble.lacking, trouble.wrong);
      else if (checked.problem) say(placed?.lacking ?? checked.problem.detail, true);
      else say(size(checked.estimate));
    }
    return checked.estimate && spec;
  }
  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(check, 350);
  }
  async function onsubmit(event) {
    event.preventDefault();
    clearTimeout(timer);
    run.disabled = true;
    try {
      const spec = await check();
      if (spec) location.hash = `#/job/${(await api.post("v1/jobs", spec)).id}`;
    } finally {
      run.disabled = false;
    }
  }
  // Enter in a box must not start a long job by accident.
  const onkeydown = (event) => !(event.key === "Enter" && event.target.matches("input:not([type=file])"));
  check();
  return [
    heading(capitalised(kind), KINDS[kind]),
    h(
      "form",
      { oninput, onsubmit, onkeydown },
      parts.map(({ node }) => node),
      h("footer", status, run),
    ),
  ];
}

function size({ fits, trials, cpu_seconds: seconds }) {
  return `Ready: ${fits ? `${counted(fits, "fit")}, ` : ""}${counted(trials, "trial")}; about ${duration(seconds)} on one core.`;
}
