// The trace as records and lanes. Times are in nanoseconds.
'use strict';

const TRANSFER_KINDS = new Set(['send', 'ring', 'recv', 'packet']);

function formatTime(ns) {
  const [size, unit] = ns >= 1e9 ? [1e9, 's'] : ns >= 1e6 ? [1e6, 'ms'] : [1e3, 'µs'];
  return `${Number((ns / size).toPrecision(4))} ${unit}`;
}

function readTrace(data) {
  const text = label => data.labels[label][0] ?? '';
  const lanes = new Map();
  const laneOf = (actor, process) => {
    if (!lanes.has(actor)) lanes.set(actor, {name: text(actor), process, turns: [], nodes: []});
    return lanes.get(actor);
  };
  const byId = new Map();
  const records = data.records.map(row => {
    const [id, parent, sent, delay, duration, step, process, from, to, kind, node, bytes, iteration, output] = row;
    const record = {
      id, sent, step, bytes, iteration, output,
      parent: byId.get(parent),
      start: sent + delay,
      end: sent + delay + duration,
      isNode: kind === 0,
      kind: kind ? text(kind) : 'node',
      node: text(node),
      op: data.labels[node][1] ?? '',
      from: laneOf(from, process),
      lane: laneOf(kind ? to : from, process),
      critical: false,
    };
    record.title = record.isNode ? record.node : `${record.kind} ${record.node}`.trim();
    record.colour = record.isNode ? 'compute' : TRANSFER_KINDS.has(record.kind) ? 'transfer' : 'turn';
    (record.isNode ? record.lane.nodes : record.lane.turns).push(record);
    byId.set(id, record);
    return record;
  });
  for (const lane of lanes.values()) lane.turns.sort((a, b) => a.start - b.start);
  for (const finding of [...data.stuck, ...data.nan, ...data.path])
    finding.records = finding.chain.map(id => byId.get(id)).filter(Boolean);
  const critical = data.path.flatMap(finding => finding.records);
  for (const record of critical) record.critical = true;
  return {records, critical, processes: data.processes, lanes: [...lanes.values()].sort((a, b) => a.process - b.process)};
}

// The record and those that led to it, latest first.
function causesOf(record, most) {
  const chain = [];
  for (; record && chain.length < most; record = record.parent) chain.push(record);
  return chain;
}

// The index of the first slice that ends at `time` or later. A lane's slices do not overlap.
function firstFrom(slices, time, low = 0) {
  for (let high = slices.length; low < high;) {
    const middle = (low + high) >> 1;
    if (slices[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
