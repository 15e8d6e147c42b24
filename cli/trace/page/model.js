// The trace as steps, lanes and slices. Times are in nanoseconds.

/**
 * What page_data.c writes. Actors, kinds and nodes are indices of `labels`, and a text of `texts`. A health is an
 * index of HEALTH, and a use of USES.
 * @typedef {[id: number, health: number, text: number]} Value
 * @typedef {[id: number, parent: number, sent: number, delay: number, duration: number, step: number, from: number,
 *   to: number, kind: number, node: number, bytes: number, iteration: number, outputs?: Value[], inputs?: Value[]]} Row
 * @typedef {[text: number, use: number, time: number, id: number, label: number]} Share
 * @typedef {object} Step
 * @property {number} number
 * @property {string} name
 * @property {string} outcome
 * @property {number} start
 * @property {number} end
 * @property {number[]} totals of its critical path, by use
 * @property {[actor: number, use: number, start: number, duration: number][]} legs of that path
 * @property {Share[]} shares
 * @property {[actor: number, id: number, start: number, duration: number, text: number]} [wait] that holds it up
 * @typedef {'stuck' | 'nan' | 'harmless' | 'path' | 'slow' | 'memory'} FindingKind
 * @typedef {{kind: FindingKind, text: string, step: number, record: number}} Finding
 * @typedef {object} Data
 * @property {string} title
 * @property {{task: string, pid: number}[]} processes
 * @property {[name: string, op: string, process: number][]} labels
 * @property {string[]} texts
 * @property {Row[]} records
 * @property {Step[]} steps
 * @property {Finding[]} findings
 * @property {number} leftOut
 * @property {string[]} missing
 */

/**
 * One actor. The slices of each row are in order, and do not overlap. Nodes are drawn over the turns that ran them.
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} process
 * @property {number} rank
 * @property {boolean} isPlumbing it only passes messages on
 * @property {Slice[]} turns
 * @property {Slice[]} nodes
 * @property {Slice[][]} waits
 */

/**
 * What all slices of one kind of message about one node share.
 * @typedef {{title: string, op: string, kind: string, node: number}} Topic
 * @typedef {{start: number, end: number}} Stretch
 * @typedef {Stretch & {lane: Lane, use: string}} Leg
 */

/**
 * The run of a node, a message and the turn that handled it, or a wait.
 * @typedef {object} Slice
 * @property {'node' | 'turn' | 'wait'} shape
 * @property {Topic} topic
 * @property {string} colour
 * @property {Slice | undefined} parent
 * @property {Lane} from
 * @property {Lane} lane
 * @property {Slice[]} row
 * @property {number} sent
 * @property {number} start
 * @property {number} end
 * @property {number} step
 * @property {number} bytes
 * @property {number} iteration
 * @property {Value[]} outputs
 * @property {Value[]} inputs
 * @property {Slice} [wait] that a request led to
 */

const USES = ['compute', 'transfer', 'wait'], HEALTH = ['', 'inf', 'nan'];
const TRANSFER_KINDS = new Set(['send', 'ring', 'recv', 'packet']);
// In the order of their lanes. All other actors are plumbing, and come after them.
const WORKERS = ['planner', 'executor', 'iterator', 'branch', 'files', 'device'];
const SHORTEST_WAIT = 100000;
/** @type {Value[]} */
const NO_VALUES = [];

class Trace {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    /** @type {Map<number, Lane>} */
    this.lanesByActor = new Map();
    /** @type {Map<number, Topic>} */
    this.topics = new Map();
    /** @type {Map<number, Slice>} */
    this.byId = new Map();
    this.steps = new Map(data.steps.map(step => [step.number, step]));
    /** @type {Map<number, Slice>} */
    this.hangs = new Map(); // by step
    this.slices = data.records.map(row => this.add(row));
    this.addWaits();
    this.byStep = groupBy(this.slices, slice => slice.step);
    for (const {legs} of data.steps) for (const [actor] of legs) this.laneOf(actor);
    this.lanes = [...this.lanesByActor.values()].sort((a, b) =>
      a.process - b.process || a.rank - b.rank || a.name.localeCompare(b.name, 'en', {numeric: true}));
    for (const lane of this.lanes) lane.turns.sort((a, b) => a.start - b.start);
    this.whole = stretchOf([...this.slices, ...data.steps]);
  }

  /** @param {number} actor */
  laneOf(actor) {
    let lane = this.lanesByActor.get(actor);
    if (!lane) {
      const [name, , process] = this.data.labels[actor], rank = WORKERS.indexOf(name.split(' ')[0]);
      const isPlumbing = rank < 0;
      lane = {name, process, rank: isPlumbing ? WORKERS.length : rank, isPlumbing, turns: [], nodes: [], waits: []};
      this.lanesByActor.set(actor, lane);
    }
    return lane;
  }

  /** @param {Lane} lane */
  taskOf(lane) { return this.data.processes[lane.process].task; }

  /** @param {number} kindLabel @param {number} node */
  topicOf(kindLabel, node) {
    const {labels} = this.data, key = node * labels.length + kindLabel;
    let topic = this.topics.get(key);
    if (!topic) {
      const [kind] = labels[kindLabel], [name, op] = labels[node];
      topic = {title: `${kind} ${name}`.trim(), op, kind, node};
      this.topics.set(key, topic);
    }
    return topic;
  }

  /** @param {Row} row */
  add([id, parent, sent, delay, duration, step, from, to, kind, node, bytes, iteration, outputs, inputs]) {
    const lane = this.laneOf(kind ? to : from), topic = this.topicOf(kind, node);
    /** @type {Slice} */
    const slice = {
      topic, lane, sent, step, bytes, iteration,
      shape: kind ? 'turn' : 'node',
      colour: colourOf(topic, lane, outputs || NO_VALUES),
      parent: this.byId.get(parent),
      from: this.laneOf(from),
      row: kind ? lane.turns : lane.nodes,
      start: sent + delay,
      end: sent + delay + duration,
      outputs: outputs || NO_VALUES,
      inputs: inputs || NO_VALUES,
    };
    slice.row.push(slice);
    this.byId.set(id, slice);
    return slice;
  }

  // ---- Waits ----

  /** @param {string} title @param {Lane} lane @param {number} step @param {Stretch} stretch @param {Slice} [cause] */
  newWait(title, lane, step, {start, end}, cause) {
    /** @type {Slice} */
    const wait = {
      lane, step, start, end, shape: 'wait', colour: 'wait', topic: {title, op: '', kind: 'wait', node: 0},
      parent: cause, from: lane, row: [], sent: start, bytes: 0, iteration: -1, outputs: NO_VALUES, inputs: NO_VALUES,
    };
    if (cause && cause.topic.kind === 'effect') cause.wait = wait;
    return wait;
  }

  // A request that was answered long after its turn was parked meanwhile.
  findParkings() {
    /** @type {Map<string, Slice>} */
    const requests = new Map(), waits = [];
    for (const slice of this.slices) {
      const {kind, node} = slice.topic, key = kind.startsWith('effect') && node ? `${slice.step} ${node}` : '';
      const request = requests.get(key);
      if (key && kind === 'effect') requests.set(key, slice);
      else if (request && !request.wait && slice.sent - request.end > SHORTEST_WAIT)
        waits.push(this.newWait(`waits in '${this.data.labels[node][0]}'`, request.lane, slice.step,
          {start: request.end, end: slice.sent}, request));
    }
    return waits;
  }

  addWaits() {
    for (const {number, wait} of this.data.steps) {
      if (!wait) continue;
      const [actor, id, start, duration, text] = wait, stretch = {start, end: start + duration};
      const title = this.data.texts[text];
      this.hangs.set(number, this.newWait(title, this.laneOf(actor), number, stretch, this.byId.get(id)));
    }
    for (const wait of [...this.hangs.values(), ...this.findParkings()].sort((a, b) => a.start - b.start)) {
      wait.row = placeInRows(wait.lane.waits, wait);
      wait.lane.isPlumbing = false;
      this.slices.push(wait);
    }
  }

  // ---- Steps ----

  /** @param {Step} step */
  slicesOf(step) { return this.byStep.get(step.number) || []; }

  /** @param {Step} step @returns {Leg[]} */
  pathOf(step) {
    return step.legs.map(([actor, use, start, duration]) =>
      ({start, end: start + duration, lane: this.laneOf(actor), use: USES[use]}));
  }

  /**
   * The slice that stands for a share of a step's time.
   * @param {Step} step @param {Share} share
   */
  sliceOf(step, [, use, , id, label]) {
    const slice = this.byId.get(id) || this.slicesOf(step).find(each => label && each.topic.node === label);
    return USES[use] === 'wait' && slice && slice.wait || slice;
  }
}

/**
 * An executor's turn is the ground for its nodes, whichever message began it.
 * @param {Topic} topic @param {Lane} lane @param {Value[]} outputs
 */
function colourOf({kind, node}, lane, outputs) {
  if (!kind) return HEALTH[outputs.reduce((worst, [, health]) => Math.max(worst, health), 0)] || 'compute';
  if (lane.name.startsWith('executor')) return 'turn';
  return TRANSFER_KINDS.has(kind) ? 'transfer' : kind === 'effect' && node ? 'compute' : 'turn';
}

/** @template Item, Key @param {Item[]} items @param {(item: Item) => Key} keyOf */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/**
 * Adds it to the first row that has ended by then, and returns that.
 * @template {Stretch} Item @param {Item[][]} rows @param {Item} item
 */
function placeInRows(rows, item) {
  const row = rows.find(each => each[each.length - 1].end <= item.start) || rows[rows.push([]) - 1];
  row.push(item);
  return row;
}

/** @param {Stretch[]} stretches @returns {Stretch} */
function stretchOf(stretches) {
  const end = stretches.reduce((most, each) => Math.max(most, each.end), 0);
  return {start: stretches.reduce((least, each) => Math.min(least, each.start), end), end};
}

/**
 * Some slices, by the rows that they are drawn in.
 * @param {Slice[]} slices
 */
function rowsOf(slices) {
  const rows = groupBy(slices, slice => slice.row);
  for (const row of rows.values()) row.sort((a, b) => a.start - b.start);
  return rows;
}

/**
 * The index of the first of a row that ends at `time` or later.
 * @param {Stretch[]} row @param {number} time
 */
function firstFrom(row, time, low = 0) {
  for (let high = row.length; low < high;) {
    const middle = (low + high) >> 1;
    if (row[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
