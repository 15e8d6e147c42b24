// Findings, search and details. Names from the trace only ever become text nodes.
'use strict';

const byId = id => document.getElementById(id);
const data = JSON.parse(byId('trace').textContent);
const trace = readTrace(data);
const timeline = new Timeline(byId('timeline'), trace, select);

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), {textContent: text}, properties);
}

function detailsOf(record) {
  const facts = {
    'op': record.op,
    'step': record.step || '',
    'iteration': record.iteration < 0 ? '' : String(record.iteration),
    'task': trace.processes[record.lane.process].task,
    'from': record.isNode ? '' : record.from.name,
    [record.isNode ? 'in' : 'to']: record.lane.name,
    'at': formatTime(record.sent),
    'in the mail': record.isNode ? '' : formatTime(record.start - record.sent),
    'took': formatTime(record.end - record.start),
    'bytes': record.bytes ? record.bytes.toLocaleString('en') : '',
    'output': record.output,
  };
  return Object.entries(facts).filter(([, value]) => value).flatMap(([key, value]) => [element('dt', key), element('dd', value)]);
}

function linkTo(record) {
  const item = element('li', '');
  item.append(element('button', `${record.title} → ${record.lane.name}`, {onclick: () => goTo(record)}));
  return item;
}

function select(record) {
  timeline.chain = causesOf(record, 100);
  byId('heading').textContent = record?.title ?? 'Click a slice';
  byId('details').replaceChildren(...record ? detailsOf(record) : []);
  byId('chain-heading').hidden = timeline.chain.length < 2;
  byId('chain').replaceChildren(...timeline.chain.slice(1).map(linkTo));
  timeline.redraw();
}

function goTo(record) {
  select(record);
  timeline.reveal(record);
}

// A path is shown for itself; a fault with all of its step, and its origin chosen.
function showFinding(verb, {records}) {
  const origin = verb === 'nan' ? records[0] : records.at(-1);
  timeline.show(verb === 'path' ? records : trace.records.filter(record => record.step === origin.step));
  if (verb !== 'path') goTo(origin);
}

function addFinding(verb, caption, finding) {
  const lines = finding.text.trimEnd().split('\n'), card = element('article', '', {className: `finding ${verb}`});
  if (finding.records?.length) card.append(element('button', 'Show', {onclick: () => showFinding(verb, finding)}));
  card.append(element('h2', `${caption}: ${lines.pop().replace(/^cause: /, '')}`), element('pre', lines.slice(0, 5).join('\n')));
  byId('findings').append(card);
}

let nextMatch = 0;

function search() {
  const wanted = byId('search').value.toLowerCase();
  const matches = record => `${record.title} ${record.op} ${record.lane.name}`.toLowerCase().includes(wanted);
  timeline.matches = wanted ? trace.records.filter(matches) : [];
  byId('matches').textContent = wanted ? `${timeline.matches.length} found` : '';
  nextMatch = 0;
  timeline.redraw();
}

byId('search').oninput = search;
byId('search').onkeydown = event => {
  if (event.key === 'Enter' && timeline.matches.length) goTo(timeline.matches[nextMatch++ % timeline.matches.length]);
};
byId('zoom-in').onclick = () => timeline.zoom(0.5);
byId('zoom-out').onclick = () => timeline.zoom(2);
byId('zoom-all').onclick = () => timeline.show(trace.records);

const count = (number, noun, plural = `${noun}s`) => `${number.toLocaleString('en')} ${number === 1 ? noun : plural}`;
const steps = new Set(trace.records.map(record => record.step).filter(Boolean));
byId('title').textContent = data.title;
byId('summary').textContent = [
  count(trace.processes.length, 'process', 'processes'), count(steps.size, 'step'), count(trace.records.length, 'record'),
].join(' · ');

const captions = {stuck: 'Stuck', nan: 'NaN', path: 'Critical path'};
for (const [verb, caption] of Object.entries(captions)) for (const finding of data[verb]) addFinding(verb, caption, finding);
for (const text of data.missing) addFinding('missing', 'Missing', {text});

const opening = Object.keys(captions).find(verb => data[verb][0]?.records.length);
if (opening) showFinding(opening, data[opening][0]);
else timeline.show(trace.records);
