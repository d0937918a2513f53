// What the page knows, and what its reader has chosen.
import { Resource } from "./api.js";

/** @import { Addresses, Attempt, HistoryEntry, ProgressReport, Roster, Run, RunList, Task } from "./types.js" */

export const RUNS_AT_A_TIME = 100;

/** The run that is shown in full. */
export class OpenRun {
  /** @type {Resource<Attempt> | null} The attempt whose workers are shown. */
  attempt = null;
  /** @type {string | null} Null follows the newest. */
  chosenAttemptId = null;
  /** What the list said of the run, progress aside, when its record was last read. */
  outline = "";
  workerPage = 0;
  workerSearch = "";
  showsAllMetrics = false;
  showsHistory = false;
  /** @type {number | null} Where the pointer is across a plot, from 0 to 1. */
  pointer = null;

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
  }

  get summary() {
    return state.runs.value?.runs.find((run) => run.id === this.id);
  }

  get shownAttempt() {
    const attempts = this.record.value?.attempts ?? [];
    return (
      attempts.find((attempt) => attempt.attempt_id === this.chosenAttemptId) ?? attempts.at(-1)
    );
  }
}

export const state = {
  /** @type {Resource<Task>} */
  task: new Resource("v1/task"),
  /** @type {Resource<Addresses>} */
  addresses: new Resource("v1/addresses"),
  /** @type {Resource<Roster>} */
  roster: new Resource("v1/roster"),
  /** @type {Resource<RunList>} */
  runs: new Resource("v1/runs"),
  /** @type {OpenRun | null} */
  open: null,
  /** @type {{sinceMs: number, reason: string} | null} */
  outage: null,

  runFilter: { statuses: "", search: "", limit: RUNS_AT_A_TIME },
  /** Once used, the filter stays in view, however few runs it leaves. */
  hasFiltered: false,
  /** @type {number | null} */
  chosenRank: null,
  rankPage: 0,
  downloadError: "",
};

/** A browser reads these two ids as steps in a path, however they are encoded. @param {string} id */
export const fitsInPath = (id) => id !== "." && id !== "..";

/** @param {string} id */
export const runLink = (id) => `#${new URLSearchParams({ run: id })}`;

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
