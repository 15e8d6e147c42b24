// All that is known of the selected slice, with links to its inputs and to what led to it.

const MOST_CAUSES = 30, MOST_HOPS = 2000;

class Details {
  /** @param {Trace} trace @param {(slice: Slice) => void} onFollow */
  constructor(trace, onFollow) {
    this.trace = trace;
    this.onFollow = onFollow;
  }

  /** @param {Slice | undefined} slice */
  show(slice) {
    byId('heading').textContent = slice ? slice.topic.title : 'Click a slice';
    byId('help').hidden = Boolean(slice);
    byId('details').replaceChildren(...slice ? [
      this.facts(slice),
      ...section('outputs', 'Outputs', slice.outputs.map(value => this.valueText('span', value))),
      ...section('inputs', 'Inputs', distinct(slice.inputs).flatMap(value => this.input(value))),
      ...section('causes', 'What led to it', this.causes(slice)),
    ] : []);
  }

  /** @param {Slice} slice */
  facts(slice) {
    const step = this.trace.steps.get(slice.step), isTurn = slice.shape === 'turn';
    const facts = [
      ['op', slice.topic.op],
      [slice.shape === 'wait' ? 'waited' : 'took', formatTime(slice.end - slice.start)],
      ['then waited', slice.wait ? formatTime(slice.wait.end - slice.wait.start) : ''],
      ['at', formatTime(slice.start, 1)],
      ['in the mail', isTurn ? formatTime(slice.start - slice.sent) : ''],
      ['step', step ? `${step.number} ${step.name}` : ''],
      ['iteration', slice.iteration < 0 ? '' : String(slice.iteration)],
      ['task', this.trace.taskOf(slice.lane)],
      ['from', isTurn ? slice.from.name : ''],
      [isTurn ? 'to' : 'in', slice.lane.name],
      ['bytes', slice.bytes ? formatCount(slice.bytes) : ''],
    ];
    return element('dl', '', ...facts.flatMap(([key, value]) =>
      value ? [element('dt', '', key), element('dd', '', value)] : []));
  }

  /** @param {string} tag @param {Value} value */
  valueText(tag, [, health, text]) {
    return element(tag, health ? `has-${HEALTH[health]}` : '', this.trace.data.texts[text].replace(/^(is|has) /, ''));
  }

  /** @param {Value} value */
  input(value) {
    const maker = this.trace.byId.get(value[0]);
    if (!maker) return [];
    const {title, op} = maker.topic;
    return [button(() => this.onFollow(maker), `${title} (${op})`, this.valueText('small', value))];
  }

  /**
   * Latest first. Messages that repeat one another share a row, which leads to the earliest.
   * @param {Slice} slice
   */
  causes(slice) {
    /** @type {{cause: Slice, count: number}[]} */
    const runs = [];
    for (let cause = slice.parent, hops = 0; cause && hops < MOST_HOPS && runs.length < MOST_CAUSES; hops++) {
      const last = runs[runs.length - 1];
      if (last && last.cause.topic === cause.topic && last.cause.lane === cause.lane)
        Object.assign(last, {cause, count: last.count + 1});
      else runs.push({cause, count: 1});
      cause = cause.parent;
    }
    return runs.map(({cause, count}) => button(() => this.onFollow(cause),
      count > 1 ? `${cause.topic.title} × ${formatCount(count)}` : cause.topic.title,
      element('small', '', `${formatTime(Math.max(slice.start - cause.start, 0))} before, `,
        `in ${cause.lane.name} on ${this.trace.taskOf(cause.lane)}`)));
  }
}

/** @param {string} id @param {string} heading @param {HTMLElement[]} items */
function section(id, heading, items) {
  const list = Object.assign(element('ol', '', ...items.map(item => element('li', '', item))), {id});
  return items.length ? [element('h3', '', heading), list] : [];
}

/**
 * Several inputs may be one record's, as all of a layer's weights are.
 * @param {Value[]} values
 */
const distinct = values => [...new Map(values.map(value => [value.join(), value])).values()];
