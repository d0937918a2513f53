// The filters in the address, as a request for runs and as a test of one run.
import { choicesIn, chosen } from "./address.js";

/** @import { Summary } from "./types.js" */

const RUNS_IN_PAGE = 50;

/** The statuses that each choice of `status` stands for. */
export const STATUS_FILTERS = new Map([
  ["live", ["INITIALIZING", "SCHEDULING", "RUNNING", "RESTARTING", "RESIZING"]],
  ["errored", ["ERRORED"]],
  ["aborted", ["ABORTED"]],
  ["finished", ["FINISHED"]],
]);

export function chosenStatus() {
  const status = chosen("status").toLowerCase();
  return STATUS_FILTERS.has(status) ? status : "";
}

export const chosenLabels = () => [...new Set(choicesIn().getAll("label"))].filter(Boolean);

const filters = () =>
  [
    ["status", STATUS_FILTERS.get(chosenStatus())?.join() ?? ""],
    ["search", chosen("search").trim()],
    ["namespace", chosen("namespace")],
    ["name", chosen("name")],
    ...chosenLabels().map((label) => ["label", label]),
    ["after", chosen("after")],
  ].filter(([, value]) => value);

export const isFiltered = () => filters().length > 0;

export const runsPath = () =>
  `v1/runs?${new URLSearchParams([["limit", String(RUNS_IN_PAGE)], ...filters()])}`;

/** @param {{labels?: Record<string, string>}} run */
export const labelsOf = (run) => Object.entries(run.labels ?? {}).map((pair) => pair.join("="));

/**
 * For the runs at hand, until the sidecar has answered for all of its own.
 * @param {Summary} run
 */
export function passesFilters(run) {
  const search = chosen("search").trim().toLowerCase();
  const texts = [run.id, run.name, run.namespace, run.status_detail];
  return (
    (STATUS_FILTERS.get(chosenStatus())?.includes(run.status ?? "") ?? true) &&
    texts.some((text) => text?.toLowerCase().includes(search)) &&
    ["", run.namespace].includes(chosen("namespace")) &&
    ["", run.name].includes(chosen("name")) &&
    chosenLabels().every((label) => labelsOf(run).includes(label))
  );
}
