// Which part of the trace the canvas shows, and how the pointer and the keys move it.
'use strict';

const GUTTER = 170, AXIS = 26, HEADING = 22, ROW = 20;

class Timeline {
  /** @param {HTMLCanvasElement} canvas @param {Trace} trace @param {(record?: Slice) => void} onSelect */
  constructor(canvas, trace, onSelect) {
    this.canvas = canvas;
    this.trace = trace;
    this.from = 0;
    this.span = 1;
    this.scroll = 0;
    this.width = 1; // right of the gutter
    this.height = 1;
    // The chosen record, and what led to it.
    /** @type {Slice[]} */
    this.chain = [];
    // In rows.
    /** @type {Slice[][]} */
    this.critical = [];
    // The same.
    /** @type {Slice[][]} */
    this.matches = [];
    this.pending = false;
    /** @type {Lane[]} */
    this.lanes = [];
    this.contentHeight = 0;
    this.listenToPointer(onSelect);
    this.listenToKeys();
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.redraw());
  }

  /** @param {boolean} withIdle */
  layOut(withIdle) {
    for (const lane of this.trace.lanes) lane.hidden = !withIdle && !lane.hasSteps;
    this.lanes = this.trace.lanes.filter(lane => !lane.hidden);
    let top = 0, process = -1;
    for (const lane of this.lanes) {
      lane.opensProcess = lane.process !== process;
      if (lane.opensProcess) top += HEADING;
      lane.top = top;
      top += lane.nodes.length ? 2 * ROW : ROW;
      process = lane.process;
    }
    this.contentHeight = top;
    this.redraw();
  }

  /** @param {number} time */
  x(time) { return GUTTER + (time - this.from) * this.width / this.span; }
  /** @param {Lane} lane */
  y(lane) { return AXIS + lane.top - this.scroll; }
  /** @param {number} x */
  timeAt(x) { return this.from + (x - GUTTER) * this.span / this.width; }
  /** @param {Lane} lane */
  shows(lane) { return !lane.hidden && this.y(lane) > -2 * ROW && this.y(lane) < this.height + HEADING; }

  /** @param {number} y */
  laneAt(y) { return this.lanes.filter(lane => this.y(lane) <= y).pop(); }

  /** @param {number} x @param {number} y */
  recordAt(x, y) {
    const lane = this.laneAt(y);
    if (!lane || x < GUTTER || y < AXIS) return undefined;
    const row = y - this.y(lane) < ROW ? lane.turns : lane.nodes;
    for (const reach of [0, 4]) {
      const near = row[firstFrom(row, this.timeAt(x - reach))];
      if (near && near.start <= this.timeAt(x + reach)) return near;
    }
    return undefined;
  }

  // ---- Moving ----

  /** @param {Slice[]} records */
  show(records) {
    if (!records.length) return;
    const first = records.reduce((least, record) => Math.min(least, record.sent), Infinity);
    const last = records.reduce((most, record) => Math.max(most, record.end), 0);
    this.span = Math.max(last - first, 2000) * 1.06;
    this.from = (first + last - this.span) / 2;
    this.redraw();
  }

  /**
   * It comes closer if the record would be lost among its neighbours.
   * @param {Slice} record
   */
  reveal(record) {
    const row = record.isNode ? record.lane.nodes : record.lane.turns, at = firstFrom(row, record.end);
    const around = row.slice(Math.max(at - 40, 0), at + 40);
    const isCrowded = around.length < firstFrom(row, this.from + this.span) - firstFrom(row, this.from);
    if (isCrowded) this.show(around);
    if (isCrowded || record.end < this.from || record.start > this.from + this.span)
      this.from = record.start - this.span / 2;
    const y = this.y(record.lane), height = this.canvas.clientHeight;
    if (y < AXIS || y > height - 2 * ROW) this.scroll = record.lane.top - height / 2;
    this.redraw();
  }

  /** @param {number} factor */
  zoom(factor, x = GUTTER + this.width / 2) {
    const anchor = this.timeAt(x), span = Math.min(Math.max(this.span * factor, 100), 1e15);
    this.from = anchor - (anchor - this.from) * span / this.span;
    this.span = span;
    this.redraw();
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    this.from += right * this.span / this.width;
    this.scroll += down;
    this.redraw();
  }

  /** @param {(record?: Slice) => void} onSelect */
  listenToPointer(onSelect) {
    const canvas = this.canvas;
    let dragged = 0;
    canvas.addEventListener('wheel', event => {
      event.preventDefault();
      if (event.offsetX < GUTTER || Math.abs(event.deltaX) > Math.abs(event.deltaY))
        this.pan(event.deltaX, event.deltaY);
      else
        this.zoom(Math.exp(event.deltaY / 400), event.offsetX);
    }, {passive: false});
    canvas.addEventListener('pointerdown', event => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', event => {
      if (event.buttons) {
        dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
        this.pan(-event.movementX, -event.movementY);
      } else {
        const record = this.recordAt(event.offsetX, event.offsetY);
        canvas.title = record ? record.topic.title : '';
      }
    });
    canvas.addEventListener('click', event => {
      if (dragged < 4) onSelect(this.recordAt(event.offsetX, event.offsetY));
    });
  }

  listenToKeys() {
    const actions = new Map([
      ['ArrowLeft', () => this.pan(-80, 0)],
      ['ArrowRight', () => this.pan(80, 0)],
      ['ArrowUp', () => this.pan(0, -60)],
      ['ArrowDown', () => this.pan(0, 60)],
      ['+', () => this.zoom(0.5)],
      ['-', () => this.zoom(2)],
    ]);
    this.canvas.addEventListener('keydown', event => {
      const action = actions.get(event.key);
      if (action) action();
    });
  }

  // ---- Frames ----

  redraw() {
    if (!this.pending) requestAnimationFrame(() => this.pending && this.draw());
    this.pending = true;
  }

  draw() {
    this.pending = false;
    this.width = Math.max(this.canvas.clientWidth - GUTTER, 1);
    this.height = this.canvas.clientHeight;
    this.scroll = Math.max(0, Math.min(this.scroll, this.contentHeight + AXIS - this.height));
    new Frame(this).draw();
  }
}
