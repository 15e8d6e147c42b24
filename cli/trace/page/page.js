// Joins the parts: what is chosen and selected, the way back, the findings and the keys.

const CAPTIONS = {
  stuck: 'Stuck', nan: 'NaN', harmless: 'Harmless NaN', path: 'Time', slow: 'Slow step', memory: 'Memory',
};
const MOST_CARDS = 3;

/** @type {Data} */
const data = JSON.parse(byId('trace').textContent || '');
const trace = new Trace(data);
const timeline = new Timeline(trace, clicked, drawn);
const overview = new Overview(trace, timeline);
const stepList = new StepList(trace, showStep, follow);
const details = new Details(trace, follow);
const search = new Search(trace, timeline, follow);
/** @type {{step?: Step, selected?: Slice, from: number, span: number}[]} */
const trail = [];

function drawn() {
  const {from, span} = timeline;
  overview.draw();
  byId('range').textContent = `${formatTime(span)} from ${formatTime(Math.max(from, 0), span / 100)}`;
}

// ---- Choosing, and going back ----

/** @param {Step | undefined} step @param {Slice | undefined} slice */
function setFocus(step, slice) {
  timeline.selected = slice;
  if (step === timeline.step) timeline.layOut();
  else timeline.choose(step);
  if (step !== stepList.chosen) stepList.choose(step);
  details.show(slice);
  byId('back').hidden = !trail.length;
}

function remember() {
  const {step, selected, from, span} = timeline;
  trail.push({step, selected, from, span});
}

function goBack() {
  const before = trail.pop();
  if (!before) return;
  setFocus(before.step, before.selected);
  timeline.setView(before.from, before.span);
}

// In a narrow window the timeline may have scrolled away.
function bringTimelineIntoView() {
  byId('stage').scrollIntoView({block: 'nearest'});
}

/** @param {Step} [step] */
function showStep(step) {
  remember();
  setFocus(step, undefined);
  timeline.show(step || trace.whole);
  bringTimelineIntoView();
}

/** @param {Slice} slice */
function follow(slice) {
  remember();
  setFocus(trace.steps.get(slice.step) || timeline.step, slice);
  timeline.reveal(slice);
  bringTimelineIntoView();
}

/**
 * The lanes stay as they are, so that nothing moves under the pointer.
 * @param {Slice} [slice]
 */
function clicked(slice) {
  if (slice === timeline.selected) return;
  remember();
  setFocus(timeline.step, slice);
}

// ---- Findings ----

/** @param {Finding} finding */
function showFinding({kind, step, record}) {
  const slice = kind === 'stuck' && trace.hangs.get(step) || trace.byId.get(record);
  if (slice && kind !== 'path') follow(slice);
  else showStep(trace.steps.get(step));
}

/**
 * The text's last line is its heading, and the rest unfolds.
 * @param {Finding} finding
 */
function cardFor(finding) {
  const lines = finding.text.trimEnd().split('\n'), [cause] = lines.splice(-1);
  const caption = element('strong', '', `${CAPTIONS[finding.kind]}: `);
  const heading = element('summary', '', caption, cause.replace(/^cause: /, ''));
  const story = element('details', '', heading, element('pre', '', lines.join('\n')));
  const card = element('article', `finding ${finding.kind}`, story);
  if (trace.steps.has(finding.step) || trace.byId.has(finding.record))
    card.append(button(() => showFinding(finding), 'Show'));
  return card;
}

// The first of each kind is on top.
function addFindings() {
  const firsts = [...groupBy(data.findings, finding => finding.kind).values()].map(([first]) => first);
  const chief = firsts.filter(finding => finding.kind !== 'harmless').slice(0, MOST_CARDS);
  const rest = data.findings.filter(finding => !chief.includes(finding));
  const gaps = [...data.missing];
  if (data.leftOut) gaps.unshift(`the first ${counted(data.leftOut, 'record')}; export an early step with --step`);
  byId('findings').append(...chief.map(cardFor), ...gaps.map(gap =>
    element('article', 'finding', element('p', '', element('strong', '', 'Missing: '), gap))));
  const more = element('summary', '', counted(rest.length, 'more finding'));
  if (rest.length) byId('findings').append(element('details', '', more, ...rest.map(cardFor)));
}

// ---- Buttons and keys ----

const showWhole = () => timeline.show(trace.whole);
const fitStep = () => timeline.show(timeline.step || trace.whole);

const KEYS = new Map([
  ['ArrowLeft', () => timeline.pan(-80, 0)],
  ['ArrowRight', () => timeline.pan(80, 0)],
  ['ArrowUp', () => timeline.pan(0, -60)],
  ['ArrowDown', () => timeline.pan(0, 60)],
  ['+', () => timeline.zoom(0.5)],
  ['=', () => timeline.zoom(0.5)],
  ['-', () => timeline.zoom(2)],
  ['0', showWhole],
  ['Home', showWhole],
  ['f', fitStep],
  ['F', fitStep],
  ['[', () => showStep(stepList.neighbour(-1))],
  [']', () => showStep(stepList.neighbour(1))],
  ['/', () => search.box.focus()],
  ['Backspace', goBack],
]);

function listen() {
  document.onkeydown = event => {
    const action = KEYS.get(event.key);
    if (!action || event.target === search.box || event.ctrlKey && !event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
  inputById('plumbing').onchange = () => {
    timeline.showsPlumbing = inputById('plumbing').checked;
    timeline.layOut();
    search.find();
  };
  byId('zoom-in').onclick = () => timeline.zoom(0.5);
  byId('zoom-out').onclick = () => timeline.zoom(2);
  byId('zoom-step').onclick = fitStep;
  byId('zoom-all').onclick = showWhole;
  byId('back').onclick = goBack;
}

function start() {
  document.title = `${data.title} · Troupe trace`;
  byId('title').textContent = data.title;
  byId('summary').textContent = [
    counted(data.processes.length, 'process', 'processes'),
    counted(data.steps.length, 'step'),
    counted(data.records.length, 'record'),
  ].join(' · ');
  timeline.showsPlumbing = inputById('plumbing').checked = trace.lanes.every(lane => lane.isPlumbing);
  listen();
  addFindings();
  timeline.layOut();
  showWhole();
  const opening = data.findings.find(finding => finding.kind !== 'harmless');
  if (opening) showFinding(opening);
  trail.length = 0;
  byId('back').hidden = true;
  scrollTo(0, 0);
}

start();
