// The filters in the address, as a request for runs and as a test of one run.
import { choicesIn, chosen } from "./address.js";

/** @import { Summary } from "./types.js" */

const RUNS_IN_PAGE = 50;

/** The statuses that each choice of `status` stands for. */
export const STATUS_FILTERS = new Map([
  ["live", ["INITIALIZING", "SCHEDULING", "RUNNING", "RESTARTING", "RESIZING"]],
  ["stalled", ["RUNNING"]],
  ["errored", ["ERRORED"]],
  ["aborted", ["ABORTED"]],
  ["finished", ["FINISHED"]],
]);

export function chosenStatus() {
  const status = chosen("status").toLowerCase();
  return STATUS_FILTERS.has(status) ? status : "";
}

export const chosenLabels = () => [...new Set(choicesIn().getAll("label"))].filter(Boolean);

/** In a filter, this stands for the runs that have no namespace. */
export const NO_NAMESPACE = "-";

const isAboutTrouble = () =>
  ["stalled", "errored", "aborted"].includes(chosenStatus()) || chosen("node") || chosen("kind");

/** The collector counts its jobs by namespace and status, and by nothing else. */
export const areTotalsKnown = () =>
  filters().every(([name]) => ["status", "state", "order", "namespace", "after"].includes(name));

export const LOSS_GROUPS = new Map([
  ["namespace", "Team"],
  ["kind", "Cause"],
  ["node", "Machine"],
]);

export const chosenLossGroup = () => (LOSS_GROUPS.has(chosen("by")) ? chosen("by") : "namespace");

export const lossesPath = () => `v1/goodput?by=${chosenLossGroup()}&since=7d&limit=8`;

const filters = () =>
  [
    ["status", STATUS_FILTERS.get(chosenStatus())?.join() ?? ""],
    ["search", chosen("search").trim()],
    ["namespace", chosen("namespace")],
    ["name", chosen("name")],
    ["node", chosen("node")],
    ["kind", chosen("kind")],
    ["state", chosenStatus() === "stalled" ? "stalled" : ""],
    ["order", isAboutTrouble() ? "trouble" : ""],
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
  const words = chosen("search").toLowerCase().split(" ");
  const { summary, kind, node } = run.trouble ?? {};
  const texts = [
    run.id,
    run.name,
    run.namespace,
    run.status_detail,
    summary,
    kind,
    node,
    ...labelsOf(run),
  ];
  return (
    (STATUS_FILTERS.get(chosenStatus())?.includes(run.status ?? "") ?? true) &&
    (chosenStatus() !== "stalled" || run.diagnosis?.state === "stalled") &&
    words.every((word) => texts.some((text) => text?.toLowerCase().includes(word))) &&
    ["", node].includes(chosen("node")) &&
    ["", kind].includes(chosen("kind")) &&
    ["", run.namespace ?? NO_NAMESPACE].includes(chosen("namespace")) &&
    ["", run.name].includes(chosen("name")) &&
    chosenLabels().every((label) => labelsOf(run).includes(label))
  );
}
