// The server. Addresses are relative, so the dashboard also works under a proxy's prefix.

import { h } from "./dom.js";

/** A refusal, or a failure to reach the server (status 0). */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

// Kept for this tab only, and never put in an address.
export const token = {
  get: () => sessionStorage.getItem("learnfit-token"),
  set: (text) => sessionStorage.setItem("learnfit-token", text),
  forget: () => sessionStorage.removeItem("learnfit-token"),
};

async function request(method, path, { headers = {}, body } = {}) {
  if (token.get())
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token.get()))}`;
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Problem(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `The server answered ${response.status}.`);
}

export const get = async (path) => (await request("GET", path)).json();
export const text = async (path) => (await request("GET", path)).text();
export const blob = async (path) => (await request("GET", path)).blob();
export const remove = (path) => request("DELETE", path);

export async function post(path, value = {}, headers = {}) {
  headers["Content-Type"] = "application/json";
  return (await request("POST", path, { headers, body: JSON.stringify(value) })).json();
}

/** `files` holds a [relative path, File] pair for each file. */
export async function upload(files) {
  const body = new FormData();
  for (const [path, file] of files) body.append("file", file, path);
  return (await request("POST", "v1/datasets", { body })).json();
}

/** A link could not carry the token, so the file is fetched and then saved. */
export async function download(path, name) {
  const href = URL.createObjectURL(await blob(path));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const kept = new Map();

/** `get`, for what never changes. */
export async function once(path) {
  if (!kept.has(path)) kept.set(path, await get(path));
  return kept.get(path);
}

export const finished = async (kind) => (await get(`v1/jobs?state=succeeded&kind=${kind}&limit=30`)).items;

/** Run `step` until it returns true or `signal` ends. A server that is restarting is waited for. */
export async function keepUp(step, seconds, signal) {
  while (!signal.aborted) {
    let pause = seconds;
    try {
      if (!document.hidden && (await step()) === true) return;
    } catch (error) {
      if (!(error.status === 0 || error.status > 500)) throw error;
      pause = 3;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000 * pause));
  }
}
