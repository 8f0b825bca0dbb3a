// One job: its progress, and then its result.

import * as api from "./api.js";
import { reading } from "./data.js";
import {
  button,
  capitalised,
  card,
  counted,
  duration,
  fill,
  h,
  heading,
  select,
  table,
  warning,
  when,
} from "./dom.js";
import { asYaml } from "./editor.js";
import { badge, ended, modelsIn, specOf, took } from "./jobs.js";

const ROWS = 50;
const WARNINGS = 3;
const NEXT = {
  simulate: ["fit", "Fit these trials"],
  fit: ["recover", "Run its recovery study"],
  discover: ["fit", "Fit with this rule"],
};
const OF_ONE_MODEL = ["parameters", "group", "trace", "recovery", "recovery_curve"];

export async function jobPage({ name: id, signal }) {
  const url = `v1/jobs/${id}`;
  const spec = await specOf(id);
  const [top, body, bar, status] = [
    h("div"),
    h("div"),
    h("progress", { ariaLabel: "Progress" }),
    h("p.quiet"),
  ];
  let state;
  async function show(job) {
    const { stage, fraction, seconds_remaining: left } = job.progress;
    bar.value = fraction;
    const parts = [capitalised(stage ?? "waiting for a worker"), `${Math.floor(100 * fraction)}%`];
    if (left) parts.push(`about ${duration(left)} left`);
    if (job.retries) parts.push(`${counted(job.retries, "lost task")} run again`);
    fill(status, parts.join(" · "));
    if (state === job.state) return ended(job);
    if (job.state === "succeeded") fill(body, await result(job, url, signal));
    else if (ended(job))
      fill(body, card(null, job.error ? h("p.mistake", job.error.detail) : "This job was cancelled."));
    else if (!state)
      fill(
        body,
        card(
          null,
          bar,
          status,
          button("Cancel", () => api.post(`${url}/cancel`)),
        ),
      );
    const facts = [modelsIn(spec), when(job.created_at), took(job) && `took ${took(job)}`]
      .filter(Boolean)
      .join(" · ");
    fill(top, heading(capitalised(job.kind), [badge(job), facts], actions(job, url)));
    state = job.state;
    return ended(job);
  }
  if (!(await show(await api.get(url))))
    api.keepUp(async () => show(await api.get(`${url}?wait=0.5`)), 0.1, signal);
  return [top, body];
}

function actions(job, url) {
  const link = (kind, text, style) => h(`a.${style}`, { href: `#/new/${kind}?from=${job.id}` }, text);
  const done = job.state === "succeeded";
  async function remove() {
    if (!confirm("Delete this job and its results?")) return;
    await api.remove(url);
    location.hash = "#/jobs";
  }
  return [
    done && NEXT[job.kind] && link(...NEXT[job.kind], "primary"),
    done && button("Download report", () => api.download(`${url}/report`, "report.html")),
    link(job.kind, "Edit a copy", "plain"),
    ended(job) && button("Delete", remove),
  ];
}

async function result(job, url, signal) {
  const [found, overview] = await Promise.all([api.get(`${url}/result`), api.get(`${url}/overview`)]);
  const [first, more] = [found.warnings.slice(0, WARNINGS), found.warnings.slice(WARNINGS)];
  return [
    h("p.verdict", overview.verdict),
    first.map(warning),
    more.length > 0 && h("details", h("summary", counted(more.length, "more warning")), more.map(warning)),
    overview.reading && h("p.quiet", h("strong", "Data. "), overview.reading.sentences.join(" ")),
    tabs({
      Charts: () => charts(found, url, signal),
      Tables: () => tables(found.tables, overview.main_table, url),
      "Data and methods": async () => methods(overview, await specOf(job.id), url),
    }),
  ];
}

function tabs(pages) {
  const [bar, body, made] = [h("div.tabs", { role: "tablist" }), h("div", { role: "tabpanel" }), {}];
  for (const [name, make] of Object.entries(pages)) {
    const onclick = async () => {
      for (const tab of bar.children) tab.ariaSelected = tab.textContent === name;
      fill(body, (made[name] ??= await make()));
    };
    bar.append(h("button", { role: "tab", onclick }, name));
  }
  bar.firstChild.click();
  return [bar, body];
}

function charts({ charts: names, summary }, url, signal) {
  const models = (summary.models ?? []).map((model) => model.name ?? model);
  const figures = names.map((name) => figure(name, OF_ONE_MODEL.includes(name) ? models : [], url));
  // One at a time, so that the first appears at once and a large job does not crowd the server.
  figures.reduce((before, next) => before.then(() => signal.aborted || next.draw()), Promise.resolve());
  return h(
    "div.charts",
    figures.map(({ node }) => node),
  );
}

function figure(name, models, url) {
  const place = h("div.drawing", h("p.quiet", "Drawing…"));
  const picks = {
    model: models.length > 1 && select("Model", [["", "Model…"], ...models]),
    participant:
      name === "trace" && h("input", { placeholder: "Participant…", ariaLabel: "Participant", size: 12 }),
  };
  function address(format) {
    const chosen = Object.entries(picks).filter(([, control]) => control?.value);
    const query = new URLSearchParams([
      ["format", format],
      ...chosen.map(([key, control]) => [key, control.value]),
    ]);
    return `${url}/charts/${name}?${query}`;
  }
  async function draw() {
    try {
      const src = URL.createObjectURL(await api.blob(address("svg")));
      fill(place, h("img", { src, alt: capitalised(name) }));
      addEventListener("hashchange", () => URL.revokeObjectURL(src), { once: true });
    } catch (error) {
      fill(place, h("p.mistake", error.message));
    }
  }
  const save = (text, format, ending) =>
    button(text, () => api.download(address(format), `${name}.${ending}`), "link");
  const saving = [
    save("SVG", "svg", "svg"),
    save("PNG", "png", "png"),
    save("Vega-Lite", "vega-lite", "vl.json"),
  ];
  const controls = h("div.actions", { onchange: draw }, Object.values(picks), h("span.spacer"), saving);
  return { node: h("figure.card", place, controls), draw };
}

async function tables(names, first, url) {
  const [choice, body] = [select("Table", names, first), h("div")];
  async function show(offset) {
    const rows = await api.get(`${url}/tables/${choice.value}?offset=${offset}&limit=${ROWS + 1}`);
    if (!rows.length) return fill(body, h("p.quiet", "This table has no rows."));
    const shown = rows.slice(0, ROWS);
    const earlier = offset > 0 && button("Previous", () => show(offset - ROWS));
    const later = rows.length > ROWS && button("Next", () => show(offset + ROWS));
    const place = h("span.quiet", `Rows ${offset + 1} to ${offset + shown.length}`);
    fill(
      body,
      table(Object.keys(rows[0]), shown.map(Object.values)),
      (earlier || later) && h("div.actions", place, earlier, later),
    );
  }
  choice.onchange = () => show(0);
  await show(0);
  const save = (text, format) =>
    button(text, () =>
      api.download(`${url}/tables/${choice.value}?format=${format}`, `${choice.value}.${format}`),
    );
  return card(
    null,
    h(
      "div.actions",
      choice,
      h("span.spacer"),
      save("Download CSV", "csv"),
      save("Download Parquet", "parquet"),
    ),
    body,
  );
}

function methods(overview, spec, url) {
  return [
    overview.reading && card("How the data were read", reading(overview.reading)),
    card(
      "Methods",
      overview.methods.split("\n\n").map((block) => h(block.startsWith(" ") ? "pre" : "p", block)),
      overview.references.map((text) => h("p.reference", text)),
    ),
    card(
      "Spec",
      h("pre", asYaml(spec)),
      button("Download result.json", () => api.download(`${url}/result`, "result.json")),
    ),
  ];
}
