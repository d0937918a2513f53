// A diagnosis in words. It is made of groups: ranks to which the same thing happened.
import { dotted, moment, outcome, whole } from "./format.js";

/** @import { Diagnosis, Group } from "./types.js" */

/**
 * Each kind's name, and what to do about it, as in docs/diagnosis.md. MACHINE stands for its name.
 * @type {Record<string, [string, string?]>}
 */
const KINDS = {
  exception: ["Exception", "Read the error at the end of the stack."],
  gpu_out_of_memory: ["Out of GPU memory", "Lower the batch size, or shard more."],
  host_out_of_memory: [
    "Out of host memory",
    "Raise the memory limit, or use fewer loader workers.",
  ],
  gpu_fault: ["GPU fault", "Drain MACHINE, and have its GPUs checked."],
  network: ["Network fault", "Have the cables and switch ports of MACHINE checked."],
  differs: ["Set up unlike the others", "Set MACHINE up as the others are."],
  disk: ["Disk error", "Free some space, or check the volume on MACHINE."],
  crash: ["Crash", "Read the stack, and suspect a native library."],
  killed: ["Killed", "Look for an OOM kill in the kernel log of MACHINE."],
  unknown: ["Failing exit", "Read the output: it has no error that rollcall knows."],
  exited_early: ["Exited early", "Look for uneven data, or an early return."],
  hang: ["Hang", "See what its last frame is blocked on: often storage, a lock or a data loader."],
  mismatch: ["Mismatched collective", "Look for a branch that only some ranks take."],
  slow: ["Straggler", "Check MACHINE for a slow disk, a hot GPU or a noisy neighbour."],
  suspended: ["Suspended", "Find what stopped it. SIGCONT lets it go on."],
  vanished: ["Vanished", "Check that MACHINE is up, and look there for an OOM kill."],
  never_came: ["Never came", "See why its pod or task did not start."],
  start_up: ["Start-up"],
  peer_lost: ["Lost a peer"],
  collective_timeout: ["Timed out waiting"],
  waiting: ["Waiting"],
  stopped_by_launcher: ["Stopped from outside"],
  time_limit: ["Time limit", "Raise the limit, or resume from a checkpoint."],
  preempted: ["Preempted", "Resume from a checkpoint."],
};

/** @param {string} kind */
export const kindName = (kind) => KINDS[kind]?.[0] ?? kind;

/** @param {Group} cause */
export const nextStep = ({ kind, node, host, count }) =>
  kind === "exception" && count > 1
    ? "Several ranks had the same error, so suspect the code or the input, not a machine."
    : KINDS[kind]?.[1]?.replace(
        "MACHINE",
        () => node ?? (host ? `${host}'s machine` : "its machine"),
      );

/** As "0–10, 12–15", cut short if there are many. @param {string} ranges */
export function spelled(ranges) {
  const most = 8;
  const spans = ranges.replaceAll("-", "–").split(",");
  return spans.slice(0, most).join(", ") + (spans.length > most ? ", …" : "");
}

/** A node is never called a rank. @param {Group} group */
export function who({ rank, ranks, member, members, count }) {
  if (rank !== null) return `Rank ${rank}`;
  if (ranks) return `Ranks ${spelled(ranks)}`;
  if (member !== null) return `Node ${member}`;
  return members ? `Nodes ${spelled(members)}` : `${whole(count)} of the job's processes`;
}

/** A caller with no token is given no summary. @param {Diagnosis} diagnosis */
export function summaryOf({ summary, state, cause }) {
  if (summary) return summary;
  if (!cause) return `The job ${state.endsWith("ed") ? "has" : "is"} ${state}.`;
  return dotted(kindName(cause.kind), cause.role === "cause" && who(cause), cause.node);
}

/**
 * @param {Group} group
 * @returns {[string, string | number | false | null][]}
 */
export function groupFacts(group) {
  const isInside = group.role !== "external";
  return [
    ["Cause", kindName(group.kind)],
    ["Who", isInside && who(group)],
    ["Machine", group.node],
    ["Host", group.host !== group.node && group.host],
    ["Local rank", group.local_rank],
    ["PID", group.pid],
    ["Ended with", outcome(group)],
    ["Time", group.time_ns && moment(group.time_ns)],
  ];
}

/**
 * The group of each member that the diagnosis names. One that holds the cause counts as that.
 * @param {Diagnosis | null} diagnosis
 */
export function groupsByMember(diagnosis) {
  /** @type {Map<number, Group>} */
  const found = new Map();
  for (const group of diagnosis ? [...diagnosis.others, diagnosis.cause] : []) {
    if (!group || group.role === "external") continue;
    for (const [, first, last = first] of group.members?.matchAll(/(\d+)(?:-(\d+))?/g) ?? [])
      for (let member = Number(first); member <= Number(last); member++) found.set(member, group);
  }
  return found;
}

/**
 * @param {string} heading
 * @param {string[] | null | undefined} lines
 */
const section = (heading, lines) =>
  lines?.length ? [`${heading}:`, ...lines.map((line) => `    ${line}`)] : [];

/** @param {Group} group */
function groupText(group) {
  const { time_ns: time } = group;
  const place = groupFacts({ ...group, time_ns: null }).slice(1);
  return [
    "",
    `${group.role === "victim" ? "Victims" : "Cause"}: ${kindName(group.kind)}`,
    ...place.filter(([, value]) => value || value === 0).map((pair) => pair.join(": ")),
    ...(time ? [`Time: ${new Date(time / 1e6).toISOString()}`] : []),
    ...(group.line ? [`Error: ${group.line}`] : []),
    ...section("Evidence", group.evidence),
    ...section("Stack", group.stack),
    ...section("Output", group.role === "victim" ? null : group.output?.trimEnd().split("\n")),
  ];
}

/** For a ticket. @param {Diagnosis} diagnosis */
export const diagnosisLines = (diagnosis) => [
  summaryOf(diagnosis),
  dotted(diagnosis.job && `Job ${diagnosis.job}`, `attempt ${diagnosis.attempt}`, diagnosis.state),
  ...[diagnosis.cause, ...diagnosis.others].flatMap((group) => (group ? groupText(group) : [])),
  ...(diagnosis.advice
    ? ["", `Advice: ${diagnosis.advice.action}. ${diagnosis.advice.why ?? ""}`]
    : []),
];
