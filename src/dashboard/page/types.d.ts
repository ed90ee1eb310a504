// What /api/state and /api/jobs answer.

type Health = "ok" | "paused" | "deleting" | "limited" | "waiting" | "unknown" | "blocked";

interface NodeCause {
  cause: string;
  count: number;
  text: string;
  examples: string[];
}

interface Finding {
  state: Health;
  reason: string;
  message: string;
  detail: string;
  nodes: NodeCause[];
  remedies: string[];
}

/** It holds from its step until the next point's. A figure that is not known is -1. */
type Point = [step: number, queued: number, offered: number, reserved: number, running: number];

interface Pool {
  id: string;
  namespace: string;
  name: string;
  kind: "RunnerPool" | "WorkerPool";
  state: Health;
  headline: string;
  summary: string;
  queued?: number | null;
  offered?: number;
  reserved: number;
  running: number;
  ceiling: number | null;
  share: { fair: number | null; used: number; borrowed: number; text: string };
  findings: Finding[];
  history: Point[];
}

interface TimeRange {
  name: string;
  stepSeconds: number;
  steps: number;
}

/** One resource of one node. The name is the node's in the map, and the resource's in a node's detail. */
type Room = [name: string, state: string, allocatable: number, jobs: number, reserved: number, others: number];

interface Nodes {
  resource: string;
  resources: string[];
  rows: Room[];
}

interface NodeDetail {
  name: string;
  state: string;
  resources: Room[];
  taints: string[];
  pods: { name: string; role: string; job: string }[];
}

interface Decision {
  secondsAgo: number;
  pool: string;
  kind: string;
  text: string;
}

interface Group {
  name: string;
  status: {
    nodes: Record<string, number>;
    pods: { delayed: number; unplaced: number };
    conditions: { type: string; status: string; message: string }[];
  };
}

interface Job {
  jobId: string | null;
  name: string | null;
  repository: string | null;
  workflow: string | null;
  runUrl: string | null;
  namespace: string;
  pool: string;
  runner: string | null;
  node: string | null;
  outcome: string;
  cause: string | null;
  waitedSeconds: number | null;
  ranSeconds: number | null;
  requests: Record<string, string> | null;
  peak: Record<string, string> | null;
  mishap: { log: string | null } | null;
  setback: { log: string | null } | null;
  verdict: string;
  remedy: string;
  timeline: { phase: string; from: string; seconds: number | null }[];
}

interface Jobs {
  items: Job[];
  more: boolean;
}

interface Refusal {
  error: string;
  needsTickets?: boolean;
}

interface ActiveState {
  active: true;
  version: string;
  range: TimeRange;
  pools: Pool[];
  nodes: Nodes;
  node: NodeDetail | null;
  stale: string | null;
  groups: Group[];
  decisions: Decision[];
}

type State = ActiveState | { active: false; version: string };
