// The parts of the sidecar's answers that the page reads; api/openapi.json has them whole. Only tsc
// reads this file. Times are nanoseconds, rounded by JSON.parse: fit to show, never to send back.

/**
 * @typedef {object} Task
 * @property {string | null} launcher
 * @property {string | null} job
 * @property {string | null} namespace
 * @property {string | null} host
 * @property {string | null} role
 * @property {number | null} index
 * @property {boolean | null} is_chief
 * @property {number | null} node_rank
 * @property {number | null} num_nodes
 * @property {number | null} rank
 * @property {number | null} world_size
 * @property {number | null} nproc_per_node
 * @property {string | null} coordinator
 * @property {string[] | null} peers
 * @property {{dispatcher_address: string | null} | null} data_service
 */

/**
 * @typedef {object} Addresses
 * @property {Record<string, string>} trainer_controllers
 * @property {string} inference_controller
 * @property {string} object_store
 */

/**
 * @typedef {object} Progress
 * @property {number | null} step
 * @property {number | null} total_steps
 * @property {number | null} percent
 * @property {number | null} steps_per_second
 * @property {number | null} seconds_left
 * @property {number} updated_ns
 * @property {Record<string, number | string>} metrics
 */

/**
 * A value that is not finite comes as a string.
 * @typedef {{time_ns: number[], step: (number | null)[], value: (number | string)[]}} Series
 * @typedef {{progress: Progress | null, series: Record<string, Series>}} ProgressReport
 */

/**
 * What runs and attempts have in common.
 * @typedef {object} Life
 * @property {string | null} status
 * @property {string | null} [status_detail]
 * @property {number} start_time_ns
 * @property {number | null} end_time_ns
 */

/**
 * @typedef {object} Worker
 * @property {number} world_rank
 * @property {number} node_rank
 * @property {number} local_rank
 * @property {string | null} status
 * @property {string} node_ip
 * @property {number} pid
 * @property {number[]} gpu_ids
 * @property {{resources: Record<string, number>} | null} resources
 * @property {string | null} log_file_path
 */

/**
 * @typedef {Life & {attempt_id: string, workers: Worker[]}} Attempt
 * @typedef {{state: string, kind: string | null, node: string | null, summary: string | null}} Verdict
 * @typedef {{namespace?: string | null, labels?: Record<string, string>, diagnosis?: Verdict | null, trouble?: Trouble | null}} Extras
 * @typedef {Verdict & {time_ns: number}} Trouble
 * @typedef {Life & Extras & {id: string, name: string, progress: Progress | null}} RunHead
 * @typedef {{run_settings: Record<string, unknown> | null, framework_versions: Record<string, string>}} Settings
 * @typedef {RunHead & Settings & {attempts: Attempt[]}} Run
 * @typedef {RunHead & {num_attempts: number, num_live_workers: number}} Summary
 * @typedef {{runs: Summary[], next: string | null}} RunList
 */

/**
 * @typedef {{namespace: string | null, runs: number, stalled: number, statuses: Record<string, number>}} Namespace
 * @typedef {{is_collector: boolean, team: string | null, namespaces: Namespace[]}} NamespaceList
 * @typedef {{nodes: {node: string, jobs_blamed: number, jobs_run: number, kinds: string[], last_ns: number}[]}} NodeList
 * @typedef {{by: string, groups: {key: string | null, lost_seconds: number, gpu_hours_lost: number}[]}} LossList
 */

/**
 * @typedef {object} Goodput
 * @property {number} wall_seconds
 * @property {number | null} productive_seconds
 * @property {number | null} goodput
 * @property {Record<string, number | null>} lost_seconds
 * @property {number | null} gpu_hours_lost
 */

/**
 * Ranks to which the same thing happened. A caller with no token is given none of their words.
 * @typedef {object} Group
 * @property {string} role
 * @property {string} kind
 * @property {number} count
 * @property {string | null} ranks
 * @property {string | null} members
 * @property {number | null} rank
 * @property {number | null} member
 * @property {number | null} local_rank
 * @property {string | null} host
 * @property {string | null} node
 * @property {number | null} pid
 * @property {number | null} time_ns
 * @property {number | null} exit_code
 * @property {number | null} signal
 * @property {string | null} line
 * @property {string[] | null} evidence
 * @property {string[] | null} stack
 * @property {string | null} output
 */

/**
 * @typedef {object} Diagnosis
 * @property {string | null} job
 * @property {number} attempt
 * @property {string} state
 * @property {boolean} is_final
 * @property {string | null} summary
 * @property {Group | null} cause
 * @property {Group[]} others
 * @property {string | null} confidence
 * @property {{action: string, why: string | null} | null} advice
 * @property {{kind: string, text: string | null}[]} [notes]
 */

/**
 * @typedef {object} HistoryEntry
 * @property {number} time_ns
 * @property {string | null} attempt_id
 * @property {string | null} status
 * @property {string | null} status_detail
 */

/**
 * @typedef {{exit_code: number | null, signal: number | null}} Outcome
 * @typedef {{rank: number, host: string, node: string | null, ip: string}} Placement
 * @typedef {Placement & Outcome & {state: string, is_waiting: boolean, step: number | null, progress_ns: number | null}} Member
 */

/**
 * @typedef {object} Roster
 * @property {number} expected
 * @property {boolean} complete
 * @property {number} attempt
 * @property {boolean} chief_reachable
 * @property {string | null} chief_error
 * @property {number | null} slowest_rank
 * @property {Member[]} members
 */

export {};
