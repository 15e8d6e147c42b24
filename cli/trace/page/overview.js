// All steps over the whole of the trace's time, with a frame around what the timeline shows.

const MOST_OVERVIEW_ROWS = 16;

class Overview {
  /** @param {Trace} trace @param {Timeline} timeline */
  constructor(trace, timeline) {
    this.whole = trace.whole;
    this.timeline = timeline;
    this.canvas = canvasById('overview');
    /** @type {Step[][]} */
    this.rows = [];
    for (const step of [...trace.data.steps].sort((a, b) => a.start - b.start)) placeInRows(this.rows, step);
    this.canvas.onpointerdown = event => {
      this.canvas.setPointerCapture(event.pointerId);
      this.moveTo(event.offsetX);
    };
    this.canvas.onpointermove = event => {
      if (this.canvas.hasPointerCapture(event.pointerId)) this.moveTo(event.offsetX);
    };
  }

  scale() { return this.canvas.clientWidth / Math.max(this.whole.end - this.whole.start, 1); }

  /** @param {number} x */
  moveTo(x) {
    const {span} = this.timeline;
    this.timeline.setView(this.whole.start + x / this.scale() - span / 2, span);
  }

  draw() {
    const {from, span, step: chosen} = this.timeline, pen = new Pen(this.canvas), scale = this.scale();
    const height = this.canvas.clientHeight;
    const pitch = (height - 8) / Math.min(Math.max(this.rows.length, 3), MOST_OVERVIEW_ROWS);
    /** @param {Step} step @param {number} row @param {string} colour */
    const drawStep = (step, row, colour) => pen.box(colour, (step.start - this.whole.start) * scale,
      4 + row % MOST_OVERVIEW_ROWS * pitch, Math.max((step.end - step.start) * scale - 1, 1), Math.max(pitch - 1, 1));
    this.rows.forEach((steps, row) => {
      for (const step of steps)
        drawStep(step, row, step.outcome !== 'OK' ? 'nan' : chosen ? 'turn' : colourOfStep(step.number));
    });
    if (chosen) drawStep(chosen, this.rows.findIndex(steps => steps.includes(chosen)), 'compute');
    const left = Math.max((from - this.whole.start) * scale, 1);
    const width = Math.max(Math.min((from + span - this.whole.start) * scale, this.canvas.clientWidth - 1) - left, 2);
    pen.box('compute', left, 0, width, height, 0.12);
    pen.outline('ink', left, 1, width, height - 2);
  }
}
