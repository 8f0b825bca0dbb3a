// Which page an address shows, signing in, and the workers in the margin.

import * as api from "./api.js";
import { dataPage } from "./data.js";
import { button, card, counted, fill, h, labelled } from "./dom.js";
import { formPage } from "./form.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";

const PAGES = { jobs: jobsPage, job: jobPage, data: dataPage, new: formPage };
const [main, workers, trouble] = ["main", "#workers", "#trouble"].map((name) => document.querySelector(name));
let current = new AbortController();

async function show() {
  current.abort();
  const { signal } = (current = new AbortController());
  trouble.hidden = true;
  if ("needsToken" in document.body.dataset && !api.token.get()) return signIn();
  const address = new URL(location.hash.slice(1) || "/jobs", location.origin);
  const [, page, name = ""] = address.pathname.split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === (page === "job" ? "#/jobs" : `#${address.pathname}`) ? "page" : null;
  }
  api.keepUp(showWorkers, 2, signal);
  const content = await (PAGES[page] ?? jobsPage)({ name, query: address.searchParams, signal }).catch(
    (error) => {
      if (!(error instanceof api.Problem) || error.status === 401) throw error;
      return card(null, h("p.mistake", error.message));
    },
  );
  if (signal.aborted) return;
  fill(main, content);
  document.title = [main.querySelector("h1")?.textContent, "learnfit"].filter(Boolean).join(" · ");
  scrollTo(0, 0);
}

function signIn(refused) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    api.token.set(input.value.trim());
    show();
  };
  const help = "The value of LEARNFIT_TOKEN where the server runs. It is forgotten when you close this tab.";
  const mistake = refused && h("p.mistake", "That is not this server's token.");
  const content = [labelled("Token", input, help), mistake, h("button.primary", "Sign in")];
  fill(main, h("form.narrow", { onsubmit }, card("This server needs its token", content)));
  fill(workers);
  input.focus();
}

async function showWorkers() {
  const { items } = await api.get("v1/workers").catch((error) => {
    fill(workers, h("h2", "Workers"), h("p.lost", error.message));
    throw error;
  });
  const total = (name) => items.reduce((sum, worker) => sum + worker[name], 0);
  const one = ({ name, busy, slots }) =>
    h("div.worker", h("span", { title: name }, name), h("progress", { value: busy, max: slots }));
  fill(
    workers,
    h("h2", "Workers"),
    items.length
      ? h("p", `${total("busy")} of ${counted(total("slots"), "slot")} busy`)
      : h("p.lost", "None. Jobs will wait."),
    items.slice(0, 8).map(one),
    items.length > 8 && h("p", `and ${items.length - 8} more`),
  );
}

// Any request may be refused. Whatever its caller does not show in place is shown here.
addEventListener("unhandledrejection", (event) => {
  const error = event.reason;
  if (error instanceof api.Problem) event.preventDefault();
  if (error.status === 401) {
    current.abort();
    api.token.forget();
    return signIn(true);
  }
  fill(
    trouble,
    h("span", error.message),
    button("Close", () => (trouble.hidden = true)),
  ).hidden = false;
});
addEventListener("hashchange", show);
show();
