// What the page knows, and those of its reader's choices that are not in the address.
import { Resource } from "./api.js";

/** @import { Addresses, Attempt, Diagnosis, HistoryEntry, NamespaceList, NodeList } from "./types.js" */
/** @import { Goodput, LossList, ProgressReport, Roster, Run, RunList, Task } from "./types.js" */

const MOST_NODES = 8;

/** The run that is shown in full. */
export class OpenRun {
  /** @type {Resource<Attempt> | null} The attempt whose workers are shown. */
  attempt = null;
  /** @type {string | null} Null follows the newest. */
  chosenAttemptId = null;
  /** @type {Map<string, Resource<Diagnosis>>} By the id of each attempt that is unfolded. */
  earlierDiagnoses = new Map();
  /** What the list said of the run, progress aside, when its record was last read. */
  outline = "";
  attemptPage = 0;
  workerPage = 0;
  workerSearch = "";
  /** @type {Set<string>} The metrics that are plotted on a log scale. */
  logScales = new Set();
  showsAllMetrics = false;
  showsAllSettings = false;
  showsHistory = false;
  /**
   * The point that is being read. Other plots follow its share of the way across, from 0 to 1.
   * @type {{metric: string, index: number, share: number} | null}
   */
  cursor = null;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    const path = `v1/runs/${encodeURIComponent(id)}`;
    /** @type {Resource<Run>} */
    this.record = new Resource(path);
    /** @type {Resource<{history: HistoryEntry[]}>} */
    this.history = new Resource(`${path}/history`);
    /** @type {Resource<ProgressReport>} */
    this.report = new Resource(`${path}/progress`);
    /** @type {Resource<Goodput>} */
    this.goodput = new Resource(`${path}/goodput`);
    /** @type {Resource<Diagnosis>} The latest attempt's. */
    this.diagnosis = new Resource(`${path}/diagnosis`);
  }

  get summary() {
    return state.runs.value?.runs.find((run) => run.id === this.id);
  }

  /** A caller with no token has the summary alone, and a run that is not listed has none. */
  get head() {
    const [record, latest] = [this.record.value, this.diagnosis.value];
    const diagnosis = latest && {
      ...latest,
      kind: latest.cause?.kind ?? null,
      node: latest.cause?.node ?? null,
    };
    return this.summary ?? (record && { ...record, diagnosis });
  }

  get shownAttempt() {
    const attempts = this.record.value?.attempts ?? [];
    return (
      attempts.find((attempt) => attempt.attempt_id === this.chosenAttemptId) ?? attempts.at(-1)
    );
  }

  /** For a run that is gone. */
  forget() {
    this.report.clear();
    this.goodput.clear();
    this.diagnosis.clear();
    this.earlierDiagnoses.clear();
  }
}

export const state = {
  /** @type {Resource<Task>} */
  task: new Resource("v1/task"),
  /** @type {Resource<Addresses>} */
  addresses: new Resource("v1/addresses"),
  /** @type {Resource<Roster>} */
  roster: new Resource("v1/roster"),
  /** @type {Resource<Diagnosis>} */
  diagnosis: new Resource("v1/diagnosis"),
  /** @type {Resource<RunList>} */
  runs: new Resource("v1/runs"),
  /** @type {Resource<NamespaceList>} */
  namespaces: new Resource("v1/namespaces"),
  /** @type {Resource<NodeList>} */
  nodes: new Resource(`v1/nodes?limit=${MOST_NODES}`),
  /** @type {Resource<LossList>} */
  losses: new Resource("v1/goodput"),
  /** @type {OpenRun | null} */
  open: null,
  /** @type {{sinceMs: number, reason: string} | null} */
  outage: null,
  /** Enough is known to tell which kind of page this is. */
  isLoaded: false,

  /** @type {number | null} -1 if the reader has looked for one that is not there. */
  chosenMember: null,
  asksForToken: false,
  /** @type {string | null} The text that was last put on the clipboard. */
  copied: null,
  /** @type {string[]} Selectors. The first that matches takes the focus at the next drawing. */
  focus: [],
  error: "",
};

export const isCollector = () => state.namespaces.value?.is_collector === true;

/** The address book is private, so its refusal tells that all private routes would refuse. */
export const isLimited = () => state.addresses.refusal?.isAboutAccess === true && !isTeam();

/** The token is one namespace's, which reads its own runs and nothing else. */
export const isTeam = () => Boolean(state.namespaces.value?.team);

export const serverNoun = () => (isCollector() ? "collector" : "sidecar");

/** A plain `serve` counts itself as a job of one, which is of no interest to anyone. */
export function hasLauncher() {
  const task = state.task.value;
  return task !== null && (task.launcher !== "local" || task.num_nodes !== 1);
}

/** The id of the run that the sidecar keeps of its own job. */
export const jobRunId = () => state.diagnosis.value && (state.diagnosis.value.job ?? "job");

/** What names the sidecar's own job in a ticket. */
export const jobRun = () => ({ id: jobRunId() ?? "", namespace: state.task.value?.namespace });

/** The diagnosis of the sidecar's own job, if it has one. */
export function jobDiagnosis() {
  const isJob =
    hasLauncher() || state.runs.value?.runs.some((run) => run.id === jobRunId() && run.diagnosis);
  return isJob && !isCollector() ? state.diagnosis.value : null;
}

/** A browser reads these two ids as steps in a path, however they are encoded. @param {string} id */
export const fitsInPath = (id) => id !== "." && id !== "..";

/** Announces "change" whenever the page should be drawn again. */
export const news = new EventTarget();

export const changed = () => void news.dispatchEvent(new Event("change"));

/**
 * @template {object} T
 * @param {T} part Of the state.
 * @param {Partial<T>} values
 */
export function update(part, values) {
  Object.assign(part, values);
  changed();
}

/** @param {string[]} focus */
export const focusOn = (...focus) => update(state, { focus });
