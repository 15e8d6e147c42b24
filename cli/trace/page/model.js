// The trace as records and lanes. Times are in nanoseconds.
'use strict';

/**
 * What page.c writes. Names are indices of `labels`, and a parent is an id.
 * @typedef {[id: number, parent: number, sent: number, delay: number, duration: number, step: number,
 *   process: number, from: number, to: number, kind: number, node: number, bytes: number, iteration: number,
 *   output?: string]} Row
 * @typedef {{text: string, chain: number[]}} Finding
 * @typedef {{task: string, pid: number}} Process
 * @typedef {'stuck' | 'nan' | 'path'} Verb
 * @typedef {object} Data
 * @property {string} title
 * @property {Process[]} processes
 * @property {[name: ?string, op: ?string][]} labels
 * @property {Row[]} records
 * @property {Finding[]} stuck
 * @property {Finding[]} nan
 * @property {Finding[]} path
 * @property {string[]} missing
 */

/**
 * One actor. The slices of each list are in order, and do not overlap.
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} process
 * @property {Slice[]} turns
 * @property {Slice[]} nodes
 * @property {boolean} hasSteps otherwise it only starts and stops
 * @property {boolean} hidden
 * @property {number} top
 * @property {boolean} opensProcess
 */

/**
 * What all records of one kind of message, or of one node, share.
 * @typedef {{title: string, op: string, colour: 'compute' | 'transfer' | 'turn'}} Topic
 */

/**
 * A record: the run of a node, or a message and the turn that handled it.
 * @typedef {object} Slice
 * @property {Topic} topic
 * @property {Slice | undefined} parent
 * @property {Lane} from
 * @property {Lane} lane
 * @property {number} sent
 * @property {number} start
 * @property {number} end
 * @property {number} step
 * @property {number} bytes
 * @property {number} iteration
 * @property {string} output
 * @property {boolean} isNode
 */

const TRANSFER_KINDS = new Set(['send', 'ring', 'recv', 'packet']);
// From the caller's side to the network's, so that a step's arrows are short. Other actors come between.
const FIRST_LANES = ['caller', 'session', 'planner', 'executor', 'proxy', 'device'];
const LAST_LANES = ['master', 'tenant', 'member', 'worker', 'link', 'event'];

/** @param {Lane} lane */
function rankOf(lane) {
  const [kind] = lane.name.split(' ');
  return FIRST_LANES.includes(kind) ? FIRST_LANES.indexOf(kind) - FIRST_LANES.length : LAST_LANES.indexOf(kind) + 1;
}

/** @param {number} ns */
function formatTime(ns) {
  const [size, unit] = ns >= 1e9 ? [1e9, 's'] : ns >= 1e6 ? [1e6, 'ms'] : [1e3, 'µs'];
  return `${Number((ns / size).toPrecision(4))} ${unit}`;
}

class Trace {
  /** @param {Data} data */
  constructor(data) {
    this.processes = data.processes;
    this.labels = data.labels;
    /** @type {Map<number, Lane>} */
    this.lanesByActor = new Map();
    /** @type {Map<number, Topic>} */
    this.topics = new Map();
    /** @type {Map<number, Slice>} */
    this.byId = new Map();
    this.records = data.records.map(row => this.add(row));
    this.lanes = [...this.lanesByActor.values()].sort((a, b) => a.process - b.process || rankOf(a) - rankOf(b));
    for (const lane of this.lanes) lane.turns.sort((a, b) => a.start - b.start);
  }

  /** @param {number} label */
  text(label) {
    return this.labels[label][0] || '';
  }

  /** @param {number} actor @param {number} process */
  laneOf(actor, process) {
    let lane = this.lanesByActor.get(actor);
    if (!lane) {
      const name = this.text(actor);
      lane = {name, process, turns: [], nodes: [], hasSteps: false, hidden: false, top: 0, opensProcess: false};
      this.lanesByActor.set(actor, lane);
    }
    return lane;
  }

  /** @param {number} kind @param {number} node */
  topicOf(kind, node) {
    const key = node * this.labels.length + kind;
    let topic = this.topics.get(key);
    if (!topic) {
      topic = {
        title: `${this.text(kind)} ${this.text(node)}`.trim(),
        op: this.labels[node][1] || '',
        colour: !kind ? 'compute' : TRANSFER_KINDS.has(this.text(kind)) ? 'transfer' : 'turn',
      };
      this.topics.set(key, topic);
    }
    return topic;
  }

  /** @param {Row} row */
  add([id, parent, sent, delay, duration, step, process, from, to, kind, node, bytes, iteration, output = '']) {
    /** @type {Slice} */
    const record = {
      sent, step, bytes, iteration, output,
      topic: this.topicOf(kind, node),
      parent: this.byId.get(parent),
      from: this.laneOf(from, process),
      lane: this.laneOf(kind ? to : from, process),
      start: sent + delay,
      end: sent + delay + duration,
      isNode: !kind,
    };
    (record.isNode ? record.lane.nodes : record.lane.turns).push(record);
    if (step) record.lane.hasSteps = record.from.hasSteps = true;
    this.byId.set(id, record);
    return record;
  }

  /**
   * Those of a finding's records that the page has.
   * @param {Finding} finding
   */
  chainOf(finding) {
    return /** @type {Slice[]} */ (finding.chain.map(id => this.byId.get(id)).filter(Boolean));
  }

  /** @param {string} words */
  search(words) {
    /** @param {string} text */
    const matches = text => text.toLowerCase().includes(words.toLowerCase());
    const topics = new Set([...this.topics.values()].filter(topic => matches(`${topic.title} ${topic.op}`)));
    const lanes = new Set(this.lanes.filter(lane => matches(lane.name)));
    return this.records.filter(record => topics.has(record.topic) || lanes.has(record.lane));
  }
}

/**
 * The record and those that led to it, latest first.
 * @param {Slice | undefined} record @param {number} most
 */
function causesOf(record, most) {
  const chain = [];
  for (; record && chain.length < most; record = record.parent) chain.push(record);
  return chain;
}

/**
 * Some records, sorted into the rows that they are drawn in.
 * @param {Slice[]} records
 */
function rowsOf(records) {
  /** @type {Map<Slice[], Slice[]>} */
  const rows = new Map();
  for (const record of records) {
    const whole = record.isNode ? record.lane.nodes : record.lane.turns, row = rows.get(whole);
    if (row) row.push(record);
    else rows.set(whole, [record]);
  }
  return [...rows.values()].map(row => row.sort((a, b) => a.start - b.start));
}

/**
 * The index of the first slice of a row that ends at `time` or later.
 * @param {Slice[]} row @param {number} time
 */
function firstFrom(row, time, low = 0) {
  for (let high = row.length; low < high;) {
    const middle = (low + high) >> 1;
    if (row[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
