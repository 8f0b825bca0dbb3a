// Datasets: uploading them, looking at them, and choosing one for a job.

import * as api from "./api.js";
import {
  button,
  card,
  changed,
  counted,
  fill,
  h,
  heading,
  labelled,
  option,
  select,
  table,
  warning,
  when,
} from "./dom.js";
import { choices } from "./jobs.js";

const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces" };
const datasets = async () => (await api.get("v1/datasets?limit=1000")).items;
const named = ({ files }) => files[0] + (files.length > 1 ? ` and ${files.length - 1} more` : "");
const listNames = (files) => named({ files: files.map(({ name }) => name) });

/** Return a [relative path, File] pair for each file in the dropped `entries`, searching directories. */
async function listEntries(entries, prefix = "") {
  const lists = entries
    .filter(({ name }) => !name.startsWith("."))
    .map(async (entry) => {
      const path = prefix + entry.name;
      if (entry.isDirectory) return listEntries(await readDirectory(entry), `${path}/`);
      return [[path, await new Promise((resolve, reject) => entry.file(resolve, reject))]];
    });
  return (await Promise.all(lists)).flat();
}

async function readDirectory(directory) {
  const reader = directory.createReader();
  const entries = [];
  // Each call returns one batch, and an empty one at the end.
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return entries;
    entries.push(...batch);
  }
}

/** Return those of a directory's `files` that the server selects, so that images and logs are not sent. */
async function selectDataFiles(files) {
  const paths = new Set(await api.post("v1/datasets/select-files", { paths: files.map(([path]) => path) }));
  if (!paths.size) throw new Error("The directory has no data file.");
  return files.filter(([path]) => paths.has(path));
}

function dropZone(uploaded) {
  const [status, input] = [h("div"), h("input", { type: "file", multiple: true })];
  async function send(files) {
    fill(status, h("p.quiet", "Uploading…"));
    try {
      await uploaded(await api.upload(await files));
      fill(status);
    } catch (error) {
      fill(status, h("p.mistake", error.message));
    }
    input.value = "";
  }
  input.onchange = () => input.files.length && send([...input.files].map((file) => [file.name, file]));
  input.ondrop = (event) => {
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    if (!entries.some((entry) => entry.isDirectory)) return;
    event.preventDefault();
    const topLevel = entries.length === 1 ? readDirectory(entries[0]) : Promise.resolve(entries);
    send(topLevel.then(listEntries).then(selectDataFiles));
  };
  const directoryInput = h("input", { type: "file", webkitdirectory: true });
  directoryInput.onchange = () => {
    const files = [...directoryInput.files].map((file) => [
      file.webkitRelativePath.replace(/^[^/]*\//, ""),
      file,
    ]);
    directoryInput.value = "";
    send(selectDataFiles(files));
  };
  const about = h(
    "small",
    "CSV, TSV, Excel, Parquet, JSON, MATLAB, R, SPSS or Stata, also gzipped. Several files make one dataset.",
  );
  // The input covers the zone, so the browser itself takes care of dropping files.
  return [
    h("label.drop", h("span", "Drop files or a directory here, or ", h("u", "choose files")), about, input),
    h(
      "p",
      button("Choose a directory", () => directoryInput.click()),
    ),
    status,
  ];
}

function glance({ n_rows, columns, rows, files }, shown) {
  const { format, delimiter, sheet } = files.find((file) => file.rows);
  const sheetCount = new Set(files.map((file) => file.sheet)).size;
  const how = delimiter
    ? `text separated by ${DELIMITERS[delimiter] ?? delimiter}`
    : sheet
      ? `the sheet ${sheet}${sheetCount > 1 ? ` and ${sheetCount - 1} more` : ""}`
      : format;
  const head = ({ name, type, missing, distinct, examples }) =>
    h(
      "span",
      { title: `For example: ${examples.join(", ")}` },
      name,
      h("small", `${type}, ${counted(distinct, "value")}${missing ? `, ${missing} empty` : ""}`),
    );
  return [
    h("p.quiet", `${counted(n_rows, "row")} and ${counted(columns.length, "column")}, read as ${how}.`),
    table(columns.map(head), rows.slice(0, shown)),
  ];
}

export function reading({ sentences, columns }) {
  const rows = columns.map(({ name, source, how }) => [name, source, h("span.wraps", how)]);
  return [h("p", sentences.join(" ")), table(["The model's column", "In the data", "Read as"], rows)];
}

export async function dataPage({ name: id }) {
  const all = await datasets();
  const use = (dataset, kind, text, style) =>
    h(`a.${style}`, { href: `#/new/${kind}?dataset=${dataset.id}` }, text);
  if (id) {
    const dataset = await api.get(`v1/datasets/${id}`);
    const preview = await api.once(`v1/datasets/${id}/preview`);
    async function remove() {
      if (!confirm("Delete this dataset? The results of finished jobs stay.")) return;
      await api.remove(`v1/datasets/${id}`);
      location.hash = "#/data";
    }
    const actions = [
      use(dataset, "fit", "Fit models", "primary"),
      use(dataset, "discover", "Discover a rule", "plain"),
      button("Delete", remove),
    ];
    return [
      heading(named(dataset), when(dataset.created_at), actions),
      (preview.tables ?? [preview]).map((part) =>
        card(preview.files.length > 1 && listNames(part.files), glance(part, 10)),
      ),
    ];
  }
  const row = (dataset) => [
    h("a.wraps", { href: `#/data/${dataset.id}` }, named(dataset)),
    dataset.rows,
    dataset.columns.length,
    when(dataset.created_at),
  ];
  return [
    heading("Data"),
    card(
      null,
      dropZone((dataset) => (location.hash = `#/data/${dataset.id}`)),
    ),
    all.length > 0 && card(null, table(["Files", "Rows", "Columns", "Uploaded"], all.map(row))),
  ];
}

/** A form's `data`. `chosen(columns)` hears the columns of each source that is picked. */
export async function dataPart({ dataset, job, sheet, columns = {}, where = "" } = {}, chosen) {
  const describe = (found) => [`dataset/${found.id}`, `${named(found)} (${when(found.created_at)})`];
  const simulations = (await choices("simulate", job)).map(([id, text]) => [
    `job/${id}`,
    `Simulated: ${text}`,
  ]);
  const options = [["", "Choose…"], ...(await datasets()).map(describe), ...simulations];
  const source = select("Data", options, dataset ? `dataset/${dataset}` : job ? `job/${job}` : "");
  const filter = h("input", { value: where ?? "", placeholder: "trial <= 100" });
  const [look, mapping, read] = [h("div"), h("div.fields"), h("div")];
  const sheetField = h("div.fields");
  const adjust = h(
    "details",
    { hidden: true },
    h("summary", "Match columns and filter rows"),
    mapping,
    labelled("Keep only rows where", filter),
  );
  let [present, mapped, shown] = [[], { ...columns }, ""];

  async function load() {
    const [kind, id] = source.value.split("/");
    const whole = kind === "dataset" && (await api.once(`v1/datasets/${id}/preview`));
    const tables = whole ? (whole.tables ?? [whole]) : [];
    const preview =
      tables.find(({ files }) => sheet && files.some((file) => file.sheet === sheet)) ?? tables[0];
    showSheets(whole ? whole.files : []);
    const first = kind === "job" ? await api.once(`v1/jobs/${id}/tables/trials?limit=1`) : [{}];
    present = whole ? (sheet ? preview : whole).columns.map(({ name }) => name) : Object.keys(first[0]);
    fill(look, preview && glance(preview, 4));
    fill(read);
    adjust.hidden = !id;
    if (id) chosen(present);
    changed(source);
  }
  function showSheets(files) {
    const sheets = [...new Set(files.map((file) => file.sheet).filter(Boolean))];
    const choice = select("Sheet", [["", "those that hold trials"], ...sheets], sheet ?? "");
    choice.onchange = () => {
      sheet = choice.value;
      return load();
    };
    fill(sheetField, (sheets.length > 1 || sheet) && labelled("Sheet", choice));
  }
  source.onchange = () => {
    mapped = {};
    sheet = undefined;
    return load();
  };
  const zone = dropZone((uploaded) => {
    source.options[0].after(option(describe(uploaded)));
    source.selectedIndex = 1;
    return source.onchange();
  });
  await load();

  return {
    node: card(
      "Data",
      h("div.pair", h("div", zone), labelled("Or use earlier data", source)),
      sheetField,
      look,
      read,
      adjust,
    ),
    read() {
      const [kind, id] = source.value.split("/");
      if (!id) return { lacking: "Upload or choose the data." };
      const stated = Object.entries(mapped).filter(([, from]) => from !== "");
      const data = {
        [kind]: id,
        sheet: sheet || undefined,
        columns: stated.length ? Object.fromEntries(stated) : undefined,
        where: filter.value.trim() || undefined,
      };
      return { spec: { data } };
    },
    /** Offer a choice of the file's column for each of these. */
    expect(wanted) {
      if (shown === (shown = JSON.stringify([source.value, present, wanted]))) return;
      const names = new Set(["participant", "trial", ...wanted, ...Object.keys(mapped)]);
      fill(
        mapping,
        [...names].map((name) => {
          const choice = select(
            `Column for ${name}`,
            [["", "find by its name"], ...present],
            mapped[name] ?? "",
          );
          choice.oninput = () => (mapped[name] = choice.value);
          return labelled(name, choice);
        }),
      );
    },
    show({ problem, reading: how, warnings = [] }) {
      const mine = problem?.place?.split(".")[0] === "data";
      adjust.open ||= mine;
      // A mistake elsewhere leaves this as it was, so that the page does not jump under the cursor.
      if (mine || how)
        fill(
          read,
          mine && h("p.mistake", problem.detail),
          how && [h("h3", "How the models read it"), reading(how)],
          warnings.map(warning),
        );
    },
  };
}
