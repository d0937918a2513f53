// Keeps the state current with four loops, each with one request under way at most: a browser allows
// six to a host. Three have the sidecar hold their request until the answer changes. The fourth
// reads the open run whenever the list has changed, which it does with every write.
import { Resource } from "./api.js";
import { OpenRun, changed, fitsInPath, state } from "./state.js";

/** However often a run writes, a loop goes round no faster than this. */
const PACE_MS = 1000;
const RETRY_MS = 2000;
const AFTER_REFUSAL_MS = 15000;
const EVERY_RUN = 10000;

/**
 * @param {number} ms Infinity to wait for the signal alone.
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
function pause(ms, signal) {
  return new Promise((resolve) => {
    const timer = ms === Infinity ? undefined : setTimeout(finish, ms);
    function finish() {
      clearTimeout(timer);
      signal.removeEventListener("abort", finish);
      resolve();
    }
    signal.addEventListener("abort", finish);
    if (signal.aborted) finish();
  });
}

class Loop {
  #stopper = new AbortController();
  /** @type {string | null} Why the last round failed. */
  trouble = null;

  /**
   * @param {(signal: AbortSignal, holds: boolean) => Promise<number>} round
   *   Gives the least time from its own start to that of the next.
   */
  constructor(round) {
    this.round = round;
  }

  stop() {
    this.#stopper.abort();
  }

  async restart() {
    this.stop();
    if (document.hidden) return; // Its connections are left to the tabs that are being read.
    const { signal } = (this.#stopper = new AbortController());
    // After a gap the first request is not held, so that it tells at once whether all is well.
    for (let holds = false; !signal.aborted; holds = !this.trouble) {
      const started = performance.now();
      let interval = RETRY_MS;
      try {
        interval = await this.round(signal, holds);
        this.trouble = null;
      } catch (error) {
        if (signal.aborted) return;
        this.trouble =
          error instanceof TypeError ? "no connection" : /** @type {Error} */ (error).message;
      }
      noteTrouble();
      await pause(started + interval - performance.now(), signal);
    }
  }
}

/** @param {Resource<unknown>} resource */
const intervalFor = (resource) => (resource.refusal ? AFTER_REFUSAL_MS : PACE_MS);

const taskLoop = new Loop(async (signal, holds) => {
  const wasKnown = state.task.value !== null;
  const isNew = await state.task.refresh(signal, holds);
  if (isNew || !holds) await state.addresses.refresh(signal);
  // A restart or a posted environment can bring a roster where there was none.
  if (isNew && wasKnown && state.roster.refusal) rosterLoop.restart();
  return intervalFor(state.task);
});

const rosterLoop = new Loop(async (signal, holds) => {
  await state.roster.refresh(signal, holds);
  return intervalFor(state.roster);
});

let isOpenRunStale = false;
let isReadingOpenRun = false;

const runsLoop = new Loop(async (signal, holds) => {
  const isNew = await state.runs.refresh(signal, holds);
  if (isNew || !holds) {
    isOpenRunStale = true;
    if (chooseRun() || !isReadingOpenRun) openRunLoop.restart();
  }
  return intervalFor(state.runs);
});

const openRunLoop = new Loop(async (signal) => {
  const { open } = state;
  if (!open || !fitsInPath(open.id)) return Infinity;
  isOpenRunStale = false;
  isReadingOpenRun = true;
  try {
    await readRun(open, signal);
  } finally {
    if (!signal.aborted) isReadingOpenRun = false;
  }
  return isOpenRunStale ? PACE_MS : Infinity;
});

const loops = [taskLoop, rosterLoop, runsLoop, openRunLoop];

/**
 * The record holds every worker of every attempt, and its ETag changes with each step of progress.
 * So it is read again only when something else shows that more than progress has changed.
 * @param {OpenRun} open
 * @param {AbortSignal} signal
 */
async function readRun(open, signal) {
  if (open.record.refusal?.isAboutAccess) return;
  const outline = JSON.stringify({ ...open.summary, progress: null });
  if (await open.history.refresh(signal)) open.outline = "";
  if (outline !== open.outline || open.history.refusal) {
    await open.record.refresh(signal);
    open.outline = outline;
  }
  if (!open.record.value) return;
  await open.report.refresh(signal);
  changed();

  const shown = open.shownAttempt;
  if (!shown || !fitsInPath(shown.attempt_id)) return;
  const path = `${open.record.path}/attempts/${encodeURIComponent(shown.attempt_id)}`;
  if (open.attempt?.path !== path) open.attempt = new Resource(path);
  if (await open.attempt.refresh(signal)) Object.assign(shown, open.attempt.value);
}

function noteTrouble() {
  const reason = loops.find((loop) => loop.trouble)?.trouble;
  state.outage = reason ? { sinceMs: state.outage?.sinceMs ?? Date.now(), reason } : null;
  changed();
}

/** Opens the run that the address names, or else the newest. True if that is another run. */
function chooseRun() {
  const id =
    new URLSearchParams(location.hash.slice(1)).get("run") || state.runs.value?.runs[0]?.id;
  if (id === state.open?.id) return false;
  state.open = id ? new OpenRun(id) : null;
  isReadingOpenRun = false;
  return true;
}

export function reloadOpenRun() {
  chooseRun();
  openRunLoop.restart();
  changed();
}

/** @param {Partial<typeof state.runFilter>} change */
export function filterRuns(change) {
  const { statuses, search, limit } = Object.assign(state.runFilter, change);
  state.hasFiltered = true;
  // The sidecar cannot search, so a search is made here, through all of its runs.
  const query = new URLSearchParams({ limit: String(search ? EVERY_RUN : limit) });
  if (statuses) query.set("status", statuses);
  const path = `v1/runs?${query}`;
  if (path !== state.runs.path) {
    Object.assign(state.runs, { path, etag: null });
    runsLoop.restart();
  }
  changed();
}

/** Also for a new token, which may be answered where the old one was refused. */
export function restartFeeds() {
  if (state.open?.record.refusal) state.open = new OpenRun(state.open.id);
  for (const loop of loops) loop.restart();
}
