// Who this pod is, and where the others are.
import { h } from "./dom.js";
import { counted, whole } from "./format.js";
import { hasLauncher, state } from "./state.js";
import { facts } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Addresses, Task } from "./types.js" */

/** @param {string | null | undefined} text */
const address = (text) => text && h("code", {}, text);

/**
 * @param {number | null} rank
 * @param {number | null} count
 */
const place = (rank, count) =>
  rank !== null && `${rank}${count === null ? "" : ` of ${whole(count)}`}`;

/** @param {Task} task */
function taskFacts(task) {
  const role = [task.role, task.index, task.is_chief ? "(chief)" : null].filter(
    (part) => part !== null,
  );
  return facts("pairs", [
    ["Job", task.job],
    ["Namespace", task.namespace],
    ["Host", task.host],
    ["Launcher", task.launcher ?? "none detected"],
    ["Role", role.join(" ")],
    ["Node", place(task.node_rank, task.num_nodes)],
    ["Rank", place(task.rank, task.world_size)],
    ["Coordinator", address(task.coordinator)],
    ["Dispatcher", address(task.data_service?.dispatcher_address)],
    [
      "Peers",
      task.peers &&
        task.peers.length > 1 &&
        h(
          "details",
          {},
          h("summary", {}, counted(task.peers.length, "host")),
          h("pre", { tabindex: 0 }, task.peers.join("\n")),
        ),
    ],
  ]);
}

/** @param {Addresses} book */
function addressFacts(book) {
  /** @type {[string, Child][]} */
  const trainers = Object.entries(book.trainer_controllers).map(([id, at]) => [
    `Trainer ${id}`,
    address(at),
  ]);
  return facts("stack", [
    ...trainers,
    ["Inference controller", address(book.inference_controller)],
    ["Object store", address(book.object_store)],
  ]);
}

export function identityView() {
  const { task, addresses } = state;
  return h(
    "aside",
    {},
    (hasLauncher() || task.refusal) &&
      h(
        "section.card",
        { id: "task" },
        h("h2", {}, "This pod"),
        task.value && taskFacts(task.value),
        task.refusal && h("p.detail.bad", {}, task.refusal.message),
      ),
    addresses.value &&
      h(
        "section.card",
        { id: "addresses" },
        h("h2", {}, "Addresses"),
        addressFacts(addresses.value),
      ),
  );
}
