// The list of jobs.

import * as api from "./api.js";
import { button, capitalised, card, duration, fill, h, heading, table, when } from "./dom.js";

const PAGE = 20;

export const KINDS = {
  fit: "Fit models to your participants, and compare them.",
  simulate: "See how a model behaves on a task.",
  recover: "Learn whether a design can tell parameters and models apart.",
  discover: "Search your data for the learning rule.",
};

export const ended = (job) => !["queued", "running"].includes(job.state);
export const badge = (job) => h(`span.badge.${job.state}`, job.state);
export const took = (job) =>
  job.ended_at && job.started_at && duration((new Date(job.ended_at) - new Date(job.started_at)) / 1000);
export const specOf = (id) => api.once(`v1/jobs/${id}/spec`);

export function modelsIn(spec) {
  const names = (spec.models ?? [spec.model ?? ""]).map(
    (model) => model.name ?? model.model ?? model.definition?.name ?? model,
  );
  const shown = names.slice(0, 4).map((name) => (typeof name === "string" ? name : "own model"));
  return shown.join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");
}

/** Finished jobs of one kind as [id, text], with the job `also` even if it is an old one. */
export async function choices(kind, also) {
  const jobs = await api.finished(kind);
  if (also && !jobs.some((job) => job.id === also)) jobs.push(await api.get(`v1/jobs/${also}`));
  return Promise.all(
    jobs.map(async (job) => [job.id, `${modelsIn(await specOf(job.id))} (${when(job.created_at)})`]),
  );
}

async function row(job) {
  const link = h("a", { href: `#/job/${job.id}` }, capitalised(job.kind));
  const progress = job.state === "running" ? h("progress", { value: job.progress.fraction }) : took(job);
  const cancel = ended(job) ? "" : button("Cancel", () => api.post(`v1/jobs/${job.id}/cancel`), "link");
  return [
    link,
    h("span.wraps", modelsIn(await specOf(job.id))),
    badge(job),
    progress,
    when(job.created_at),
    cancel,
  ];
}

export async function jobsPage({ query, signal }) {
  const cursor = query.get("before") ? `&cursor=${encodeURIComponent(query.get("before"))}` : "";
  const list = card();
  let shown;
  async function refresh() {
    const page = await api.get(`v1/jobs?limit=${PAGE}${cursor}`);
    if (shown === (shown = JSON.stringify(page))) return;
    if (!page.items.length)
      return fill(list, h("p.quiet", "No jobs yet. With no data at hand, begin with a simulation."));
    const rows = await Promise.all(page.items.map(row));
    const older = page.next && h("p", h("a", { href: `#/jobs?before=${page.next}` }, "Older jobs"));
    fill(list, table(["Job", "Models", "State", "Took", "Submitted", ""], rows), older);
  }
  await refresh();
  api.keepUp(refresh, 1.5, signal);
  const start = ([kind, about]) =>
    h("a.card", { href: `#/new/${kind}` }, h("strong", capitalised(kind)), h("span.quiet", about));
  return [heading("Jobs"), h("div.starts", Object.entries(KINDS).map(start)), list];
}
