// Keeps the state current by asking, once a second, whether each answer has changed. Hardly any is held
// with ?wait=: a browser allows six connections to a host, for all of its windows together.
import { chosen } from "./address.js";
import { Resource } from "./api.js";
import { lossesPath, runsPath } from "./query.js";
import {
  OpenRun,
  changed,
  fitsInPath,
  isCollector,
  isLimited,
  jobDiagnosis,
  state,
} from "./state.js";

const PACE_MS = 1000;
const HIDDEN_PACE_MS = 10000;

/** What seldom changes, and what was refused, is asked for only in one round of so many. */
const ROUNDS_IN_CYCLE = 10;

let stopper = new AbortController();

/**
 * The record holds every worker of every attempt, and its ETag changes with each step of progress.
 * So it is read again only when something else shows that more than progress has changed.
 * @param {OpenRun} open
 * @param {AbortSignal} signal
 */
async function readRun(open, signal) {
  const outline = JSON.stringify({ ...open.summary, progress: null });
  if (await open.history.refresh(signal)) open.outline = "";
  if (outline !== open.outline || open.history.refusal) {
    await open.record.refresh(signal);
    open.outline = outline;
  }
  if (!open.record.value) return open.forget();

  const diagnoses = [...open.earlierDiagnoses.values()];
  if (open.summary?.diagnosis !== null) diagnoses.push(open.diagnosis);
  await Promise.all(
    [open.report, open.goodput, ...diagnoses].map((resource) => resource.refresh(signal)),
  );
  changed();

  const shown = open.shownAttempt;
  if (!shown || !fitsInPath(shown.attempt_id)) return;
  const path = `${open.record.path}/attempts/${encodeURIComponent(shown.attempt_id)}`;
  if (open.attempt?.path !== path) open.attempt = new Resource(path);
  if (await open.attempt.refresh(signal)) Object.assign(shown, open.attempt.value);
}

/** The run that the address names. Failing that, a collector opens none, and others the newest. */
function openChosenRun() {
  const id = chosen("run") || (isCollector() ? undefined : state.runs.value?.runs[0]?.id);
  if (id !== state.open?.id) state.open = id ? new OpenRun(id) : null;
}

/**
 * @param {AbortSignal} signal
 * @param {boolean} startsCycle
 */
async function readAll(signal, startsCycle) {
  /** @param {Resource<unknown>[]} resources */
  const read = (...resources) =>
    Promise.all(resources.map((one) => (startsCycle || !one.refusal) && one.refresh(signal)));

  // Most jobs have no address book, and a browser logs each such refusal as an error.
  const addresses = state.addresses.refusal?.status === 400 ? [] : [state.addresses];
  if (startsCycle) await read(state.task, ...addresses, state.namespaces);
  const job = isCollector() ? [] : [state.diagnosis, ...(document.hidden ? [] : [state.roster])];
  // The list changes with every write, so nothing else about runs can change without it.
  const [hasNewRuns] = await read(state.runs, ...job);
  state.isLoaded = true;
  openChosenRun();
  changed();
  if (!hasNewRuns && !startsCycle) return;

  const { open } = state;
  if (isCollector() && !open) await read(state.namespaces, state.nodes, state.losses);
  if (open && fitsInPath(open.id) && !isLimited()) await readRun(open, signal);
}

/**
 * A hidden tab's timers are slow, and it would miss the end of a job. So one such tab holds a request.
 * @param {AbortSignal} signal
 * @returns {Promise<boolean>} Whether it has waited.
 */
async function awaitNews(signal) {
  if (!jobDiagnosis() || state.outage || !isSecureContext) return false;
  const hold = () => state.diagnosis.awaitChange(signal).then(() => true);
  return navigator.locks
    .request("news", { ifAvailable: true }, (lock) => lock !== null && hold())
    .catch(() => false);
}

/**
 * @param {AbortSignal} signal
 * @param {number} number
 */
async function round(signal, number) {
  if (signal.aborted) return;
  const started = performance.now();
  try {
    await readAll(signal, number % ROUNDS_IN_CYCLE === 0 || state.outage !== null);
    state.outage = null;
  } catch (error) {
    if (signal.aborted) return;
    const reason =
      error instanceof TypeError ? "no connection" : /** @type {Error} */ (error).message;
    state.outage = { sinceMs: state.outage?.sinceMs ?? Date.now(), reason };
  }
  changed();
  pause(signal, number, started);
}

/**
 * @param {AbortSignal} signal
 * @param {number} number
 * @param {number} started
 */
async function pause(signal, number, started) {
  const pace = document.hidden && !(await awaitNews(signal)) ? HIDDEN_PACE_MS : PACE_MS;
  const left = started + pace - performance.now();
  if (left > 0) setTimeout(() => round(signal, number + 1), left);
  else round(signal, number + 1);
}

/** Starts over, for a new address or token. It settles once everything has been read. */
export function refresh() {
  stopper.abort();
  stopper = new AbortController();
  state.runs.path = runsPath();
  state.losses.path = lossesPath();
  openChosenRun();
  changed();
  return round(stopper.signal, 0);
}
