// What `/api` sends. `creel_wire` says what each field means. A size has a number for each resource.

/** @typedef {{cluster: number, number: number}} AppId */

/**
 * @typedef {object} Totals
 * @property {number} started_ms
 * @property {string[]} resources
 * @property {Record<string, number>} nodes
 * @property {Record<string, number>} apps
 * @property {number[]} capacity
 * @property {number[]} offered
 * @property {number[]} used
 * @property {number} containers
 * @property {number} pending
 * @property {number} grants
 */

/**
 * @typedef {object} Sample
 * @property {number} at_ms
 * @property {number[]} capacity
 * @property {number[]} used
 * @property {number} grants_per_s
 * @property {number} ends_per_s
 * @property {number | null} wait_p50_us
 * @property {number | null} wait_p99_us
 */

/**
 * @typedef {object} App
 * @property {AppId} id
 * @property {string} name
 * @property {string} kind
 * @property {string[]} tags
 * @property {boolean} is_censored
 * @property {string} user
 * @property {string} queue
 * @property {string} state
 * @property {string | null} label
 * @property {number} priority
 * @property {string} reason
 * @property {number} progress
 * @property {number | null} exit_code
 * @property {string} diagnostics
 * @property {number} submitted_ms
 * @property {number | null} time_limit_ms
 * @property {number | null} finished_ms
 * @property {string | null} tracking_url
 * @property {number} containers
 * @property {number[]} used
 * @property {number} pending
 * @property {number | null} tasks
 * @property {{peak_bytes: number, cpu_micros: number}} usage
 * @property {Record<string, number>} outcomes
 * @property {Attempt[]} attempts
 * @property {number} nodes
 */

/**
 * @typedef {object} Attempt
 * @property {number} attempt
 * @property {string} state
 * @property {string | null} node
 * @property {string | null} container
 * @property {number} started_ms
 * @property {number | null} finished_ms
 * @property {string} diagnostics
 */

/** @typedef {{summary: string, details: string[], remedy: string}} Why */

/**
 * @typedef {object} Container
 * @property {string} id
 * @property {AppId} app
 * @property {string} node
 * @property {number[]} size
 * @property {boolean} is_master
 * @property {number | null} [task] Only an agent knows it.
 * @property {number | null} started_ms
 * @property {number | null} finished_ms
 * @property {string} state `running`, or its outcome.
 * @property {{cause: string, code: number, note: string} | null} exit
 */

/**
 * @typedef {object} Queue
 * @property {string} path
 * @property {string} state
 * @property {"drf" | "fair" | "fifo"} order
 * @property {number} weight
 * @property {number[]} guarantee
 * @property {number[] | null} maximum
 * @property {number[]} used
 * @property {number} pending
 * @property {number} apps
 * @property {number} running
 */

/**
 * @typedef {object} Node
 * @property {{name: string, rack: string, address: string, state: string, deadline_ms: number | null}} contact
 * @property {number[]} capacity
 * @property {number[]} used
 * @property {number} containers
 * @property {string | null} label
 * @property {string | null} gpu_model
 * @property {"cgroup_v2" | "cgroup_v1" | "monitor"} enforcement
 * @property {string} reason
 */

/** @typedef {{p50_us: number | null, p99_us: number | null, doublings: number[]}} Times */
/** @typedef {Record<"frames" | "relayed" | "asks" | "grants" | "ends", number>} Rates */
/** @typedef {Rates & {phases: Record<string, number>, waits: Times, turns: Times}} Activity */
/** @typedef {{shard: number, depths: Record<string, number>, activity: Activity}} Shard */

export {};
