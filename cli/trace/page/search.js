// Finds slices by words. Each word must be in the slice's node, op or kind, or in its actor or task.

class Search {
  /** @param {Trace} trace @param {Timeline} timeline @param {(slice: Slice) => void} onFollow */
  constructor(trace, timeline, onFollow) {
    this.trace = trace;
    this.timeline = timeline;
    this.onFollow = onFollow;
    this.box = inputById('search');
    /** @type {Slice[]} */
    this.found = [];
    this.at = -1;
    this.box.oninput = () => this.find();
    this.box.onkeydown = event => {
      if (event.key === 'Enter') this.go(event.shiftKey ? -1 : 1);
      if (event.key === 'Escape') this.box.blur();
    };
    byId('previous-match').onclick = () => this.go(-1);
    byId('next-match').onclick = () => this.go(1);
  }

  /** @param {string} word @returns {(slice: Slice) => boolean} */
  testFor(word) {
    /** @param {string} text */
    const has = text => text.toLowerCase().includes(word);
    const topics = new Set([...this.trace.topics.values()].filter(topic => has(`${topic.title} ${topic.op}`)));
    const lanes = new Set(this.trace.lanes.filter(lane => has(`${lane.name} ${this.trace.taskOf(lane)}`)));
    return slice => topics.has(slice.topic) || lanes.has(slice.lane) || slice.colour === word ||
      slice.shape === 'wait' && has(slice.topic.title);
  }

  find() {
    const tests = this.box.value.toLowerCase().split(/\s+/).filter(Boolean).map(word => this.testFor(word));
    const all = tests.length ? this.trace.slices.filter(slice => tests.every(test => test(slice))) : [];
    // Plumbing would drown what a user means, so it counts only if it is shown or nothing else matches.
    const work = this.timeline.showsPlumbing ? all : all.filter(slice => !slice.lane.isPlumbing);
    this.found = (work.length ? work : all).sort((a, b) => a.start - b.start);
    this.at = -1;
    this.timeline.matches = rowsOf(this.found);
    this.timeline.redraw();
    byId('matches').textContent = tests.length ? `${formatCount(this.found.length)} found` : '';
    for (const id of ['previous-match', 'next-match']) inputById(id).disabled = !this.found.length;
  }

  /**
   * It begins in the chosen step.
   * @param {number} direction
   */
  go(direction) {
    const {found} = this, {step} = this.timeline;
    if (!found.length) return;
    if (this.at < 0)
      this.at = Math.max(found.findIndex(slice => step && slice.step === step.number), 0) - Number(direction > 0);
    this.at = (this.at + direction + found.length) % found.length;
    byId('matches').textContent = `${formatCount(this.at + 1)} of ${formatCount(found.length)}`;
    this.onFollow(found[this.at]);
  }
}
