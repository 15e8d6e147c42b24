// The canvas. A frame costs by its pixels, not by the records, as slices that share a pixel are skipped.
'use strict';

const GUTTER = 170, AXIS = 26, HEADING = 22, ROW = 20, MOST_ARROWS = 500;

class Timeline {
  constructor(canvas, trace, onSelect) {
    Object.assign(this, {canvas, trace, onSelect, pen: canvas.getContext('2d')});
    Object.assign(this, {from: 0, span: 1, scroll: 0, chain: [], matches: [], pending: false});
    this.layOut();
    this.listen();
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  layOut() {
    let top = 0, process = -1;
    for (const lane of this.trace.lanes) {
      lane.opensProcess = lane.process !== process;
      lane.top = top += lane.opensProcess ? HEADING : 0;
      top += lane.nodes.length ? 2 * ROW : ROW;
      process = lane.process;
    }
    this.contentHeight = top;
  }

  get width() { return Math.max(this.canvas.clientWidth - GUTTER, 1); }
  x(time) { return GUTTER + (time - this.from) * this.scale; }
  y(lane) { return AXIS + lane.top - this.scroll; }
  timeAt(x) { return this.from + (x - GUTTER) * this.span / this.width; }

  // ---- Moving ----

  show(records) {
    if (!records.length) return;
    const first = records.reduce((least, record) => Math.min(least, record.sent), Infinity);
    const last = records.reduce((most, record) => Math.max(most, record.end), 0);
    this.span = Math.max(last - first, 2000) * 1.06;
    this.from = (first + last - this.span) / 2;
    this.redraw();
  }

  reveal(record) {
    if (record.end < this.from || record.start > this.from + this.span) this.from = record.start - this.span / 2;
    const y = this.y(record.lane);
    if (y < AXIS || y > this.canvas.clientHeight - 2 * ROW) this.scroll = record.lane.top - this.canvas.clientHeight / 2;
    this.redraw();
  }

  zoom(factor, x = GUTTER + this.width / 2) {
    const anchor = this.timeAt(x), span = Math.min(Math.max(this.span * factor, 100), 1e15);
    this.from = anchor - (anchor - this.from) * span / this.span;
    this.span = span;
    this.redraw();
  }

  pan(right, down) {
    this.from += right * this.span / this.width;
    this.scroll += down;
    this.redraw();
  }

  listen() {
    const canvas = this.canvas;
    let dragged = 0;
    canvas.addEventListener('wheel', event => {
      event.preventDefault();
      if (event.offsetX < GUTTER || Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX, event.deltaY);
      else this.zoom(Math.exp(event.deltaY / 400), event.offsetX);
    }, {passive: false});
    canvas.addEventListener('pointerdown', event => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', event => {
      canvas.title = this.recordAt(event.offsetX, event.offsetY)?.title ?? '';
      if (!event.buttons) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.pan(-event.movementX, -event.movementY);
    });
    canvas.addEventListener('click', event => {
      if (dragged < 4) this.onSelect(this.recordAt(event.offsetX, event.offsetY));
    });
    const keys = {
      'ArrowLeft': () => this.pan(-80, 0), 'ArrowRight': () => this.pan(80, 0),
      'ArrowUp': () => this.pan(0, -60), 'ArrowDown': () => this.pan(0, 60),
      '+': () => this.zoom(0.5), '-': () => this.zoom(2),
    };
    canvas.addEventListener('keydown', event => keys[event.key]?.());
  }

  recordAt(x, y) {
    const lane = this.trace.lanes.findLast(each => this.y(each) <= y);
    if (!lane || x < GUTTER) return undefined;
    const slices = y - this.y(lane) < ROW ? lane.turns : lane.nodes;
    const under = slices[firstFrom(slices, this.timeAt(x))], near = slices[firstFrom(slices, this.timeAt(x - 4))];
    if (under?.start <= this.timeAt(x)) return under;
    return near?.start <= this.timeAt(x + 4) ? near : undefined;
  }

  // ---- Drawing ----

  redraw() {
    if (!this.pending) requestAnimationFrame(() => this.draw());
    this.pending = true;
  }

  draw() {
    const {canvas, pen} = this, width = canvas.clientWidth, height = canvas.clientHeight;
    const style = getComputedStyle(canvas), colours = {};
    this.colour = name => colours[name] ??= style.getPropertyValue(`--${name}`);
    this.pending = false;
    this.scale = this.width / this.span;
    this.scroll = Math.max(0, Math.min(this.scroll, this.contentHeight + AXIS - height));
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '11px system-ui, sans-serif';
    pen.textBaseline = 'middle';

    const lanes = this.trace.lanes.filter(lane => this.y(lane) > -2 * ROW && this.y(lane) < height + HEADING);
    const ticks = this.ticks(), drawn = [];
    for (const tick of ticks) this.box('line', this.x(tick), 0, 1, height);
    for (const lane of lanes) {
      if (lane.opensProcess) this.box('panel', 0, this.y(lane) - HEADING, width, HEADING);
      this.drawSlices(lane.turns, drawn);
      this.drawSlices(lane.nodes, []);
    }
    if (drawn.length <= MOST_ARROWS) this.drawArrows(drawn, 'faint', 0.6);
    this.drawArrows(this.trace.critical, 'critical', 1.3);
    this.drawArrows(this.chain, 'ink', 1.3);
    this.drawMarks();
    this.box('paper', 0, 0, GUTTER, height);
    for (const lane of lanes) this.drawName(lane);
    this.drawAxis(ticks, width);
  }

  box(colour, x, y, width, height) {
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillRect(x, y, width, height);
  }

  label(colour, text, x, y, room) {
    const fits = Math.floor(room / 6.3);
    this.pen.fillStyle = this.colour(colour);
    if (fits > 2) this.pen.fillText(text.length > fits ? `${text.slice(0, fits - 1)}…` : text, x, y);
  }

  // Its left edge, top and width, cut to the canvas.
  place(slice) {
    const left = Math.max(this.x(slice.start), GUTTER - 2), right = Math.min(this.x(slice.end), GUTTER + this.scale * this.span + 2);
    return [left, this.y(slice.lane) + (slice.isNode ? ROW - 1 : 2), Math.max(right - left - 0.5, 1.5)];
  }

  inView(record) { return record.end >= this.from && record.sent <= this.from + this.span; }

  drawSlices(slices, drawn) {
    for (let at = firstFrom(slices, this.from); slices[at]?.start <= this.from + this.span;) {
      const slice = slices[at], [left, top, width] = this.place(slice);
      this.box(slice.colour, left, top, width, ROW - 4);
      if (slice.critical) this.box('critical', left, top + ROW - 6, width, 2);
      if (width > 24) this.label(slice.colour === 'turn' ? 'ink' : 'paper', slice.title, left + 4, top + ROW / 2 - 2, width - 6);
      drawn.push(slice);
      at = firstFrom(slices, slice.end + 1 / this.scale, at + 1);
    }
  }

  drawArrows(records, colour, weight) {
    const pen = this.pen, shown = records.filter(record => !record.isNode && this.inView(record));
    pen.strokeStyle = this.colour(colour);
    pen.lineWidth = weight;
    pen.beginPath();
    for (let at = 0; at < shown.length; at += Math.ceil(shown.length / MOST_ARROWS)) {
      const {parent, from, lane, sent, start} = shown[at];
      if (parent && parent.lane.process !== from.process) this.arrow(parent.start, parent.lane, sent, from);
      if (from !== lane) this.arrow(sent, from, start, lane);
    }
    pen.stroke();
  }

  arrow(sent, from, came, to) {
    const [x0, y0, x1, y1] = [this.x(sent), this.y(from) + ROW / 2, this.x(came), this.y(to) + ROW / 2];
    const angle = Math.atan2(y1 - y0, x1 - x0);
    this.pen.moveTo(x0, y0);
    this.pen.lineTo(x1, y1);
    for (const side of [-0.45, 0.45]) {
      this.pen.moveTo(x1 - 6 * Math.cos(angle + side), y1 - 6 * Math.sin(angle + side));
      this.pen.lineTo(x1, y1);
    }
  }

  drawMarks() {
    const reached = new Map();
    for (const match of this.matches) {
      if (!this.inView(match) || match.end < reached.get(match.lane)) continue;
      const [left, top, width] = this.place(match);
      this.box('found', left, top - 1, Math.max(width, 3), width > 24 ? 4 : ROW - 2);
      reached.set(match.lane, match.end + 3 / this.scale);
    }
    if (!this.chain.length || !this.inView(this.chain[0])) return;
    const [left, top, width] = this.place(this.chain[0]);
    this.pen.strokeStyle = this.colour('ink');
    this.pen.strokeRect(left - 1, top - 1, width + 2, ROW - 2);
  }

  drawName(lane) {
    const y = this.y(lane), process = this.trace.processes[lane.process];
    this.label('ink', lane.name, 24, y + ROW / 2, GUTTER - 24);
    if (lane.nodes.length) this.label('faint', 'nodes', 34, y + 1.5 * ROW - 3, GUTTER);
    if (!lane.opensProcess) return;
    this.box('panel', 0, y - HEADING, GUTTER, HEADING);
    this.pen.save();
    this.pen.font = 'bold 11px system-ui, sans-serif';
    this.label('ink', `${process.task}  ·  ${process.pid}`, 16, y - HEADING / 2, GUTTER - 16);
    this.pen.restore();
  }

  ticks() {
    const rough = this.span * 110 / this.width, power = 10 ** Math.floor(Math.log10(rough));
    const gap = [1, 2, 5, 10].map(times => times * power).find(each => each >= rough), ticks = [];
    for (let count = Math.max(Math.ceil(this.from / gap), 0); count * gap < this.from + this.span; count++) ticks.push(count * gap);
    return ticks;
  }

  // The first tick tells its time, and the others how much later they are.
  drawAxis(ticks, width) {
    this.box('paper', 0, 0, width, AXIS);
    this.box('line', 0, AXIS - 1, width, 1);
    for (const tick of ticks)
      this.label('faint', tick === ticks[0] ? formatTime(tick) : `+${formatTime(tick - ticks[0])}`, this.x(tick), AXIS / 2, 100);
  }
}
