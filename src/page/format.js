// Numbers, times and statuses in words.

/** @import { Life, Outcome, RunHead } from "./types.js" */

/** A shorter silence is not worth a mention. */
export const QUIET_NS = 10e9;

const FINAL_STATUSES = new Set(["FINISHED", "ERRORED", "ABORTED"]);

/** A record that was stored whole may have no status. @param {string | null} status */
export const statusWord = (status) => capitalized(status?.replace(/.*_/, "") ?? "unknown");

/** @param {string | null} status */
export const isFinal = (status) => FINAL_STATUSES.has(status ?? "");

/** @param {RunHead} run */
export const runName = (run) => run.name || run.id;

/**
 * Its status, unless it only seems to be running. A job that has failed may yet be started again, so
 * its status is RESTARTING, but nothing says that it will be.
 * @param {RunHead} run
 */
export function conditionOf({ status, diagnosis }) {
  const state = diagnosis?.state ?? "";
  const truer = { RUNNING: ["stalled", "slow"], RESTARTING: ["failed", "stopped"] }[status ?? ""];
  return truer?.includes(state) ? state : (status ?? "unknown");
}

/** @param {RunHead} run */
export const hasHalted = (run) => ["failed", "stopped"].includes(conditionOf(run));

/**
 * As lifetime(), but the clock stops with the job.
 * @param {RunHead} run
 * @param {number} now
 */
export const runTime = (run, now) =>
  lifetime(run, hasHalted(run) ? (run.trouble?.time_ns ?? 0) : now);

/**
 * A chief that restarts with no disk has no record of the attempts before it.
 * @param {{attempt_id: string}} attempt
 * @param {number} index
 */
export const attemptName = ({ attempt_id: id }, index) =>
  `Attempt ${/^attempt-(\d+)$/.exec(id)?.[1] ?? index + 1}`;

/** @param {Outcome} ended */
export function outcome({ signal, exit_code: code }) {
  if (signal) return `signal ${signal}`;
  return code === null ? null : `exit code ${code}`;
}

/** @param {string} word */
export const capitalized = (word) => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();

const wholeNumbers = new Intl.NumberFormat("en");

/** @param {number} number */
export const whole = (number) => wholeNumbers.format(number);

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Rounded down, so that only what is done reads 100%. @param {number} percent */
export const percentage = (percent) => `${Math.floor(percent)}%`;

/** A metric, of any size. @param {number | string} value */
export function measure(value) {
  if (typeof value === "string") return value;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e9)) return value.toExponential(2);
  if (size >= 1000 || Number.isInteger(value)) return whole(Math.round(value));
  // An accuracy of 0.99996 is not 1, so it gets the digits that it takes to show that.
  for (let digits = 4; digits <= 10; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (!Number.isInteger(rounded)) return String(rounded);
  }
  return `≈${Math.round(value)}`;
}

/** @param {number} ns */
export function duration(ns) {
  const seconds = Math.max(0, Math.floor(ns / 1e9));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${whole(days)}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/** In its largest unit alone. @param {number} ns */
export const age = (ns) => `${duration(ns).split(" ")[0]} ago`;

/**
 * How long it has lasted, if that is known.
 * @param {Life} life
 * @param {number} now
 */
export function lifetime(life, now) {
  const end = life.end_time_ns || (isFinal(life.status) ? null : now);
  return life.start_time_ns && end ? duration(end - life.start_time_ns) : null;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

/** With its date, unless that is today. @param {number} ns */
export function moment(ns) {
  const date = new Date(ns / 1e6);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/**
 * The first line says what happened, and a traceback or a log ends with why.
 * @param {string} detail
 */
export function gist(detail) {
  const lines = detail.trim().split("\n");
  const ends = [lines[0], lines[lines.length - 1]].map((line) =>
    line.trim().replace(/^(.{200}).+/su, "$1…"),
  );
  return lines.length === 1 || ends[0].startsWith("Traceback") ? ends[1] : ends.join(" … ");
}

/**
 * As "3,8-15", the form in which the diagnosis gives them.
 * @param {number[]} numbers In rising order.
 */
export function ranges(numbers) {
  /** @type {[number, number][]} */
  const spans = [];
  for (const number of numbers) {
    const last = spans.at(-1);
    if (last && last[1] === number - 1) last[1] = number;
    else spans.push([number, number]);
  }
  return spans.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join();
}

/** Leaves out the parts that are absent. @param {unknown[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
