// The list of steps, and what the chosen one's time went to.

const USE_WORDS = ['compute', 'transfer', 'waiting'];

/** @param {Step} step */
const durationOf = step => step.end - step.start;

class StepList {
  /** @param {Trace} trace @param {(step?: Step) => void} onChoose @param {(slice: Slice) => void} onFollow */
  constructor(trace, onChoose, onFollow) {
    this.trace = trace;
    this.onFollow = onFollow;
    this.order = trace.data.steps;
    /** @type {Step | undefined} */
    this.chosen = undefined;
    // Each bar is drawn against the longest of its name, or loading would dwarf them all.
    const longest = new Map([...groupBy(this.order, step => step.name)].map(([name, steps]) =>
      [name, steps.reduce((most, step) => Math.max(most, durationOf(step)), 1)]));
    this.buttons = new Map(this.order.map(step =>
      [step, rowFor(step, longest.get(step.name) || 1, () => onChoose(step))]));
    byId('all-steps').onclick = () => onChoose();
    inputById('slowest-first').onchange = () => this.sort();
    this.sort();
  }

  sort() {
    const {steps} = this.trace.data, rows = document.createDocumentFragment();
    this.order = inputById('slowest-first').checked ? [...steps].sort((a, b) => durationOf(b) - durationOf(a)) : steps;
    for (const step of this.order) rows.append(this.buttonOf(step));
    byId('steps').replaceChildren(rows);
    byId('steps').scrollTop = 0;
  }

  /** @param {Step} step */
  buttonOf(step) { return /** @type {HTMLElement} */ (this.buttons.get(step)); }

  /** @param {number} distance */
  neighbour(distance) {
    const at = this.chosen ? this.order.indexOf(this.chosen) + distance : 0;
    return this.order[at] || this.chosen;
  }

  /** @param {Step | undefined} step */
  choose(step) {
    if (this.chosen) this.buttonOf(this.chosen).setAttribute('aria-pressed', 'false');
    this.chosen = step;
    byId('path').hidden = !step;
    if (!step) return;
    this.describe(step);
    const row = this.buttonOf(step), list = byId('steps');
    const down = row.getBoundingClientRect().top - list.getBoundingClientRect().top;
    row.setAttribute('aria-pressed', 'true');
    if (down < 0 || down > list.clientHeight - row.offsetHeight) list.scrollTop += down - list.clientHeight / 2;
  }

  /** @param {Step} step */
  describe(step) {
    const outcome = step.outcome === 'OK' ? '' : `, ${step.outcome}`;
    byId('path-heading').textContent = `Step ${step.number}: ${formatTime(durationOf(step))}${outcome}`;
    byId('totals').textContent = step.shares.length
      ? step.totals.map((time, use) => `${USE_WORDS[use]} ${formatTime(time)}`).join(' · ')
      : 'Only a step that has ended, in a trace of level steps, has a critical path.';
    byId('shares').replaceChildren(...step.shares.map(share => {
      const [text, use, time] = share, slice = this.trace.sliceOf(step, share);
      const amount = `${formatTime(time)} · ${Math.round(100 * time / durationOf(step))}%`;
      return element('li', '', button(slice && (() => this.onFollow(slice)),
        element('small', `key ${USES[use]}`, amount), this.trace.data.texts[text]));
    }));
  }
}

/** @param {Step} step @param {number} longest @param {() => void} onClick */
function rowFor(step, longest, onClick) {
  const gauge = element('span', 'gauge', ...step.totals.map((time, use) => {
    const part = element('span', USES[use]);
    part.style.flexGrow = String(time);
    return part;
  }));
  gauge.style.width = `${100 * durationOf(step) / longest}%`;
  const row = button(onClick, element('small', '', String(step.number)), element('span', 'name', step.name), gauge,
    element('span', 'time', formatTime(durationOf(step))));
  row.className = step.outcome === 'OK' ? 'step' : 'step failed';
  row.title = `${step.name}, from ${formatTime(step.start, 1000)}: ${step.outcome}`;
  row.setAttribute('aria-pressed', 'false');
  return row;
}
