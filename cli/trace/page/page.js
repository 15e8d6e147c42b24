// Findings, search and details. Names from the trace only ever become text nodes.
'use strict';

const CAPTIONS = /** @type {const} */ ([['stuck', 'Stuck'], ['nan', 'NaN'], ['path', 'Critical path']]);
const MOST_CAUSES = 100;

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));
const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const idleBox = /** @type {HTMLInputElement} */ (byId('idle'));
/** @type {Data} */
const data = JSON.parse(byId('trace').textContent || '');
const trace = new Trace(data);
const timeline = new Timeline(/** @type {HTMLCanvasElement} */ (byId('timeline')), trace, select);

/** @param {string} tag @param {string} text @param {Partial<HTMLElement>} properties */
function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), {textContent: text}, properties);
}

// ---- Details ----

/** @param {Slice} record */
function detailsOf(record) {
  const facts = [
    ['op', record.isNode ? record.topic.op : ''],
    ['step', record.step ? String(record.step) : ''],
    ['iteration', record.iteration < 0 ? '' : String(record.iteration)],
    ['task', trace.processes[record.lane.process].task],
    ['from', record.isNode ? '' : record.from.name],
    [record.isNode ? 'in' : 'to', record.lane.name],
    ['at', formatTime(record.sent)],
    ['in the mail', record.isNode ? '' : formatTime(record.start - record.sent)],
    ['took', formatTime(record.end - record.start)],
    ['bytes', record.bytes ? record.bytes.toLocaleString('en') : ''],
    ['output', record.output],
  ];
  return facts.flatMap(([key, value]) => value ? [element('dt', key), element('dd', value)] : []);
}

/** @param {Slice} record */
function linkTo(record) {
  const item = element('li', '');
  item.append(element('button', `${record.topic.title} → ${record.lane.name}`, {onclick: () => goTo(record)}));
  return item;
}

/** @param {Slice} [record] */
function select(record) {
  timeline.chain = causesOf(record, MOST_CAUSES);
  byId('heading').textContent = record ? record.topic.title : 'Click a slice';
  byId('details').replaceChildren(...record ? detailsOf(record) : []);
  byId('help').hidden = Boolean(record);
  byId('chain-heading').hidden = timeline.chain.length < 2;
  byId('chain').replaceChildren(...timeline.chain.slice(1).map(linkTo));
  timeline.redraw();
}

/** @param {Slice} record */
function goTo(record) {
  if (record.lane.hidden) idleBox.click();
  select(record);
  timeline.reveal(record);
}

// ---- Findings ----

/**
 * A path is shown for itself; a fault within its step, with its origin chosen.
 * @param {Verb} verb @param {Slice[]} chain
 */
function showFinding(verb, chain) {
  const origin = chain[verb === 'nan' ? 0 : chain.length - 1];
  timeline.show(verb === 'path' ? chain : trace.records.filter(record => record.step === origin.step));
  if (verb !== 'path') goTo(origin);
}

/**
 * The text's last line is its heading.
 * @param {string} kind @param {string} caption @param {string} text
 */
function addCard(kind, caption, text) {
  const lines = text.trimEnd().split('\n'), [cause] = lines.splice(-1);
  const card = element('article', '', {className: `finding ${kind}`});
  card.append(element('h2', `${caption}: ${cause.replace(/^cause: /, '')}`), element('pre', lines.join('\n')));
  byId('findings').append(card);
  return card;
}

function addFindings() {
  for (const [verb, caption] of CAPTIONS) {
    for (const finding of data[verb]) {
      const card = addCard(verb, caption, finding.text), chain = trace.chainOf(finding);
      if (chain.length) card.prepend(element('button', 'Show', {onclick: () => showFinding(verb, chain)}));
      if (verb === 'path') timeline.critical = rowsOf(chain);
    }
  }
  for (const text of data.missing) addCard('missing', 'Missing', text);
}

// ---- The header ----

function listenToSearch() {
  /** @type {Slice[]} */
  let found = [];
  let next = 0;
  searchBox.oninput = () => {
    found = searchBox.value ? trace.search(searchBox.value) : [];
    next = 0;
    byId('matches').textContent = searchBox.value ? `${found.length.toLocaleString('en')} found` : '';
    timeline.matches = rowsOf(found);
    timeline.redraw();
  };
  searchBox.onkeydown = event => {
    if (event.key === 'Enter' && found.length) goTo(found[next++ % found.length]);
  };
}

/** @param {number} number @param {string} noun */
function counted(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString('en')} ${number === 1 ? noun : plural}`;
}

function fillHeader() {
  const steps = new Set(trace.records.map(record => record.step).filter(Boolean));
  document.title = `${data.title} · Troupe trace`;
  byId('title').textContent = data.title;
  byId('summary').textContent = [
    counted(trace.processes.length, 'process', 'processes'),
    counted(steps.size, 'step'),
    counted(trace.records.length, 'record'),
  ].join(' · ');
  idleBox.checked = !steps.size;
  idleBox.onchange = () => timeline.layOut(idleBox.checked);
  byId('zoom-in').onclick = () => timeline.zoom(0.5);
  byId('zoom-out').onclick = () => timeline.zoom(2);
  byId('zoom-all').onclick = () => timeline.show(trace.records);
}

fillHeader();
timeline.layOut(idleBox.checked);
listenToSearch();
addFindings();
const opening = byId('findings').querySelector('button');
if (opening) opening.click();
else timeline.show(trace.records);
