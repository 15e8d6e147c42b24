// The list of steps, and what the chosen one's time went to.

const USE_WORDS = ['compute', 'transfer', 'waiting'];
// There may be many thousands of steps, so only the rows near the view exist.
const STEP_HEIGHT = 26, ROWS_A_PAGE = 50;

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
    // A bar is full at a few times the median of its name, or loading and outliers would dwarf all others.
    this.scales = new Map([...groupBy(this.order, step => step.name)].map(([name, steps]) => {
      const times = steps.map(durationOf).sort((a, b) => a - b);
      return [name, Math.min(times[times.length - 1], 4 * times[times.length >> 1])];
    }));
    this.onChoose = onChoose;
    this.page = -1;
    byId('all-steps').onclick = () => onChoose();
    byId('steps').onscroll = () => this.fill();
    inputById('slowest-first').onchange = () => this.sort();
    this.sort();
  }

  sort() {
    const {steps} = this.trace.data;
    this.order = inputById('slowest-first').checked ? [...steps].sort((a, b) => durationOf(b) - durationOf(a)) : steps;
    byId('step-rows').style.height = `${steps.length * STEP_HEIGHT}px`;
    byId('steps').scrollTop = 0;
    this.page = -1;
    this.fill();
  }

  fill() {
    const page = Math.floor(byId('steps').scrollTop / STEP_HEIGHT / ROWS_A_PAGE), rows = byId('step-rows');
    const first = Math.max(page - 1, 0) * ROWS_A_PAGE, steps = this.order.slice(first, (page + 3) * ROWS_A_PAGE);
    if (page !== this.page) {
      rows.style.paddingTop = `${first * STEP_HEIGHT}px`;
      rows.replaceChildren(...steps.map(step =>
        rowFor(step, this.scales.get(step.name) || 1, () => this.onChoose(step))));
    }
    this.page = page;
    steps.forEach((step, at) => rows.children[at].setAttribute('aria-pressed', String(step === this.chosen)));
  }

  /** @param {number} distance */
  neighbour(distance) {
    const at = this.chosen ? this.order.indexOf(this.chosen) + distance : 0;
    return this.order[at] || this.chosen;
  }

  /** @param {Step | undefined} step */
  choose(step) {
    const list = byId('steps');
    this.chosen = step;
    byId('path').hidden = !step;
    if (step) {
      this.describe(step);
      const down = this.order.indexOf(step) * STEP_HEIGHT - list.scrollTop;
      if (down < 0 || down > list.clientHeight - STEP_HEIGHT) list.scrollTop += down - list.clientHeight / 2;
    }
    this.fill();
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

/** @param {Step} step @param {number} scale @param {() => void} onClick */
function rowFor(step, scale, onClick) {
  const gauge = element('span', 'gauge', ...step.totals.map((time, use) => {
    const part = element('span', USES[use]);
    part.style.flexGrow = String(time);
    return part;
  }));
  gauge.style.width = `${100 * Math.min(durationOf(step) / scale, 1)}%`;
  const row = button(onClick, element('small', '', String(step.number)), element('span', 'name', step.name), gauge,
    element('span', 'time', formatTime(durationOf(step))));
  row.className = step.outcome === 'OK' ? 'step' : 'step failed';
  row.title = `${step.name}, from ${formatTime(step.start, 1000)}: ${step.outcome}`;
  return row;
}
